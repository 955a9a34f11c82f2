"""A two-node Ray cluster that talks only to itself, on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def two_nodes():
    """The head's address, the variables that a client needs, and each node's `ray start`."""
    nodes, port = [], free_port()
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # short, for the sockets' paths
        # Without this file Ray's head asks cloud metadata addresses where it is, even with its
        # statistics off. Without the second variable it finds its address by routing to 8.8.8.8.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = {"HOME": home, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": home}
        env |= {"RAY_USAGE_STATS_ENABLED": "0", "NO_PROXY": "127.0.0.1"}
        start = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        start += ["--num-gpus=0", "--node-ip-address=127.0.0.1", "--object-store-memory=80000000"]
        roles = [
            ["--head", f"--port={port}", "--include-dashboard=false"],
            [f"--address=127.0.0.1:{port}"],
        ]
        try:
            for index, role in enumerate(roles):
                ports = [f"--dashboard-agent-listen-port={free_port()}"]
                ports += ["--min-worker-port=0", "--max-worker-port=0"]
                log = Path(home, f"node{index}.log")
                with log.open("w") as out:
                    full = os.environ | env | {"PYTHONUNBUFFERED": "1"}
                    node = psutil.Popen(
                        start + role + ports,
                        cwd=home,
                        env=full,
                        stdout=out,
                        stderr=subprocess.STDOUT,
                    )
                nodes.append(node)
                while "Ray runtime started" not in log.read_text():
                    assert node.poll() is None, log.read_text()
                    time.sleep(0.2)
            yield f"127.0.0.1:{port}", env, nodes
        finally:
            for process in [p for node in nodes for p in family(node)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []

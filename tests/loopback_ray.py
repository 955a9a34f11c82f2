"""A two-node Ray cluster that talks only to itself, on loopback. Run as a script, it is one."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil


@contextlib.contextmanager
def two_nodes():
    """The head's address, the variables that a client needs, and each node's raylet."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # short, for the sockets' paths
        # Without this file the head asks cloud metadata addresses, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # 127.0.0.1, and no probe for another address
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "GRPC_DNS_RESOLVER": "native",
            "RES_OPTIONS": "attempts:0",  # no name server is asked
            "NO_PROXY": "127.0.0.1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with psutil.Popen(
            [sys.executable, __file__], cwd=home, env=os.environ | env, **pipes
        ) as ray:
            try:
                address, *raylets = ray.stdout.readline().split()
                yield address, env, [psutil.Process(int(pid)) for pid in raylets]
            finally:
                for process in [*ray.children(recursive=True), ray]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    nodes = [cluster.add_node(num_cpus=1, include_dashboard=False) for _ in range(2)]
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print(cluster.address, *raylets, flush=True)
    sys.stdin.read()

"""Workers on a Ray cluster whose nodes share the workspace, the job store and the environment."""

import logging
import os
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import ray

from omrl_core.errors import OmrlError

from .job import ONE_THREAD, Group, on_gpu
from .store import Store
from .worker import work

RETRIES = 5  # of a job whose worker or node died; each goes on from the job's saved state


class Cluster:
    def __init__(self, address: str) -> None:
        """`address` is the head's `host:port`, or `auto` for the cluster that this node is in."""
        try:
            if address != "auto":  # Ray would keep trying for minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host, int(port)), timeout=5).close()
                _require_node(address)
            ray.init(address, logging_level=logging.ERROR, runtime_env={"env_vars": ONE_THREAD})
        except ray.exceptions.AuthenticationError as error:
            raise OmrlError(
                f"cluster: '{address}' needs its authentication token. {error}"
            ) from None
        except OSError as error:
            raise OmrlError(
                f"cluster: no Ray cluster answers at '{address}' ({error}). "
                "Start one with `ray start --head`, or set cluster=local."
            ) from None
        self.gpus = int(ray.cluster_resources().get("GPU", 0))

    def run(
        self, groups: Sequence[Group], store: Store, show: Callable[[Sequence[float]], None]
    ) -> list[str]:
        """Ray ends the jobs when this process leaves the cluster, however it does."""

        @cache
        def task(gpu: bool, users: bool) -> Any:
            # A fresh worker has not yet picked a GPU, nor imported a user's code unobserved.
            calls = int(gpu or users)
            return ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=RETRIES, max_calls=calls)(
                _work
            )

        try:
            futures = [
                task(on_gpu(group), any(job.watched is not None for job in group.values()))
                .remote(group, store, Path.cwd())
                .future()
                for group in groups
            ]
            while wait(futures, timeout=1).not_done:
                show([future.done() for future in futures])
            show([1] * len(futures))
            return [failure for future in futures for failure in future.result()]
        except ray.exceptions.RayError as error:
            raise OmrlError(f"Ray gave up on a job: {error}\nRun again to resume.") from None
        finally:
            ray.shutdown()


def _require_node(address: str) -> None:
    """Ray submits work through a node on the same machine, whose process is `raylet`."""
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise OmrlError(
            f"cluster: '{address}' answers, but this machine is not one of its nodes. Run from a "
            f"node, or join without taking work: ray start --address={address} --num-cpus=0 "
            "--num-gpus=0"
        )


def _work(group: Group, store: Store, workspace: Path) -> list[str]:
    if not workspace.is_dir():
        return [f"{socket.gethostname()} does not see {workspace}. Put it on a shared file system."]
    os.chdir(workspace)
    return work(group, store, lambda fraction: None)

"""Workers on a Ray cluster whose nodes share the workspace, the job store and the environment."""

import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import ray

from omrl_core.errors import OmrlError

from .job import Group, Started, on_gpu
from .store import Store
from .worker import ONE_THREAD, work

RETRIES = 5  # of a job whose worker or node died; each goes on from the job's saved state


class Cluster:
    def __init__(self, address: str) -> None:
        """`address` is the head's `host:port`, or `auto` for the cluster that this node is in."""
        try:
            if address != "auto":  # Ray would keep trying for minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host, int(port)), timeout=5).close()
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

    def gpus(self) -> int:
        return int(ray.cluster_resources().get("GPU", 0))

    @contextmanager
    def running(self, groups: Sequence[Group], store: Store) -> Iterator[Started]:
        """Ray ends the jobs when this process leaves the cluster, however it does."""
        # Declared with a GPU, a task gets a fresh worker, in which CUDA has not yet picked one.
        tasks = [ray.remote(num_cpus=1, num_gpus=n, max_retries=RETRIES)(_work) for n in (0, 1)]
        try:
            refs = [tasks[on_gpu(group)].remote(group, store, Path.cwd()) for group in groups]
            yield Started([ref.future() for ref in refs], [0.0] * len(groups))
        except ray.exceptions.RayError as error:
            raise OmrlError(f"Ray gave up on a job: {error}\nRun again to resume.") from None
        finally:
            ray.shutdown()


def _work(group: Group, store: Store, workspace: Path) -> list[str]:
    if not workspace.is_dir():
        return [f"{socket.gethostname()} does not see {workspace}. Put it on a shared file system."]
    os.chdir(workspace)
    return work(group, store, lambda fraction: None)

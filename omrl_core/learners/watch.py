"""Losses in TensorBoard while a job trains, if the optional tensorboardX is installed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from omrl_core.compute.batch import Metrics
from omrl_core.compute.loop import Report


@contextmanager
def watching(folders: Mapping[int, Path] | None, seeds: Sequence[int]) -> Iterator[Report]:
    """A report that writes each seed's metrics to its folder."""
    if not (folders and find_spec("tensorboardX")):
        yield lambda phase, step, metrics: None
        return
    from tensorboardX import SummaryWriter  # type: ignore[import-untyped]

    with ExitStack() as stack:
        writers = {
            member: stack.enter_context(SummaryWriter(str(folders[seed].absolute()), flush_secs=2))
            for member, seed in enumerate(seeds)
            if seed in folders
        }

        def report(phase: str, step: int, metrics: Metrics) -> None:
            for member, writer in writers.items():
                for metric, values in metrics.items():
                    writer.add_scalar(f"{phase}/{metric}", float(values[member]), step)

        yield report

"""train: some seeds of one learner, on the training tasks' data."""

import json
import time

from omrl_core.data import packed
from omrl_core.learners.train import train

from .work import Work, write_rows


def run(work: Work) -> None:
    dataset, seeds, device = packed.read(work.inputs["data"]), list(work.outs), work.spec["device"]
    # On a CPU, the one core's own time, whatever else runs. Time spent before a kill counts too.
    now = time.process_time if device == "cpu" else time.monotonic
    clock, start = work.scratch / "seconds", now()
    start -= float(clock.read_text() or 0) if clock.exists() else 0

    def progress(fraction: float) -> None:
        clock.write_text(str(now() - start))
        work.progress(fraction)

    recipe = work.spec["recipe"]
    results = train(dataset, recipe, seeds, device, work.scratch, progress, work.boards)
    cost = {"seconds": round((now() - start) / len(seeds), 2), "device": device}
    for out, (checkpoint, log) in zip(work.outs.values(), results, strict=True):
        checkpoint.save(out / "model")
        write_rows(out / "logs/training.csv", log)
        (out / "logs/cost.json").write_text(json.dumps(cost))

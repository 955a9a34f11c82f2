"""`omrl render`: run one of the last run's evaluations again, and film one of its tasks."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from omrl_core import names, video
from omrl_core.adapt.evaluate import evaluate
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.data import packed
from omrl_core.errors import OmrlError, unknown
from omrl_core.resolve import Count, checked, load

from .running.stage import PLAN

FRAMES_PER_EPISODE = 50


def render(args: Namespace) -> None:
    job = _job(args)
    spec, inputs = job["spec"], {name: Path(path) for name, path in job["inputs"].items()}
    out = args.out or Path("{family}-{algo}.mp4".format(**spec["key"]))
    if out.suffix != ".mp4" or out.exists():
        raise OmrlError(f"--out: {out} must end in .mp4 and must not exist yet.")
    checkpoint = Checkpoint.load(inputs["manifest"].parent)
    family, split = load(spec["use"])(spec["environment"]), json.loads(inputs["split"].read_bytes())
    task = split["test"][0] if args.task is None else args.task
    if task not in split["test"]:
        raise OmrlError(f"--task: {task} is not a test task. Choose from {split['test']}.")
    usual = max(1, family.spec.horizon // FRAMES_PER_EPISODE)
    every = usual if args.every is None else checked(Count, args.every, "--every")
    tasks, row = np.array(split["test_tasks"]), split["test"].index(task)
    stage = family.make(tasks[row : row + 1])
    stage.reset(np.zeros(1, np.int64))
    stage.render(0)  # fail before adapting if nothing can be drawn

    # All test tasks run, as in the pipeline, so that the video shows the episodes that it scored.
    data = packed.read(inputs["context"]) if "context" in inputs else None
    outcome = evaluate(checkpoint.agent, family.make(tasks), tasks, spec["recipe"], args.seed, data)
    total = sum(-(-int(run.episodes.lengths[row]) // every) for run in outcome.rollouts)
    video.write(iter(tqdm(video.frames(stage, outcome, row, every), "frames", total)), out)
    print(f"Wrote {out}: task {task}, scored return {outcome.scored[row]:.1f}.")


def _job(args: Namespace) -> dict[str, Any]:
    plans = sorted(PLAN.glob("evaluate/*.json"))
    jobs = [job for path in plans for job in json.loads(path.read_bytes())["jobs"]]
    if not jobs:
        raise OmrlError("nothing has been evaluated here. Run `dvc repro` first.")
    for key in ("family", "algo", "quality", "seed"):
        present = [names.canonical(job["spec"]["key"][key]) for job in jobs]
        wanted = present[0] if getattr(args, key) is None else names.canonical(getattr(args, key))
        if wanted not in present:
            raise unknown(f"{key}, in the last run", wanted, set(present))
        jobs = [job for job, value in zip(jobs, present, strict=True) if value == wanted]
    return jobs[0]

"""`omrl render`: run one of the last run's evaluations again, and film one of its tasks."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from omrl_core import names, video
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.data.dataset import Meta
from omrl_core.errors import OmrlError, unknown
from omrl_core.files import sha256
from omrl_core.jobs.evaluating import Arena
from omrl_core.resolve import Count, checked

from .running import receipts
from .running.job import PLAN, Job
from .stages.evaluate import context

FRAMES_PER_EPISODE = 50


def render(args: Namespace) -> None:
    job = _job(args)
    spec, inputs = job["spec"], {name: Path(path) for name, path in job["inputs"].items()}
    out = args.out or Path("{family}-{algo}.mp4".format(**spec["key"]))
    if out.suffix != ".mp4" or out.exists():
        raise OmrlError(f"--out: {out} must end in .mp4 and must not exist yet.")
    checkpoint = Checkpoint.load(inputs["manifest"].parent, spec["trust"])
    split = json.loads(inputs["split"].read_bytes())
    places = {task: (s, row) for s in split["evaluated"] for row, task in enumerate(split[s])}
    task = split["test"][0] if args.task is None else args.task
    if task not in places:
        raise OmrlError(f"--task: {task} was not evaluated. Choose from {sorted(places)}.")
    name, row = places[task]
    arena = Arena(Meta(**split["evaluated"][name]["meta"]), spec["families"])
    family = arena.families[row]
    usual = max(1, family.spec.horizon // FRAMES_PER_EPISODE)
    every = usual if args.every is None else checked(Count, args.every, "--every")
    stage = family.make(np.array((arena.meta.tasks or [])[row : row + 1]))
    stage.reset(np.zeros(1, np.int64))
    stage.render(0)  # fail before adapting if nothing can be drawn

    # The whole set runs, as in the pipeline, so that the video shows the episodes that it scored.
    outcome = arena.adapt(checkpoint.agent, spec["recipe"], args.seed, context(inputs, name))
    total = sum(-(-int(run.episodes.lengths[row]) // every) for run in outcome.rollouts)
    video.write(iter(tqdm(video.frames(stage, outcome, row, every), "frames", total)), out)
    print(f"Wrote {out}: task {task}, scored return {outcome.scored[row]:.1f}.")


def _job(args: Namespace) -> dict[str, Any]:
    if not (done := receipts.read("evaluate")):
        raise OmrlError("nothing has been evaluated here. Run `dvc repro` first.")
    plan = json.loads((PLAN / "evaluate.json").read_bytes())
    jobs = [job for job in plan["jobs"] if not job["trial"]]
    for settings in plan["sweep"]["learners"].values() if plan["sweep"] else ():
        finals = [job for setting in settings for job in setting["evaluate"]]
        jobs += [job for job in finals if _key(job) in done]
    for key in ("family", "algo", "quality", "seed"):
        present = [names.canonical(job["spec"]["key"][key]) for job in jobs]
        wanted = present[0] if getattr(args, key) is None else names.canonical(getattr(args, key))
        if wanted not in present:
            raise unknown(f"{key}, in the last run", wanted, set(present))
        jobs = [job for job, value in zip(jobs, present, strict=True) if value == wanted]
    return jobs[-1]  # the largest budget


def _key(job: dict[str, Any]) -> str:
    return Job(**job).key({path: sha256(Path(path)) for path in job["inputs"].values()})

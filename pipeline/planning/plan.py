"""plan: check params.yaml, and write every stage's job list.

It runs every time. A list changes only if its jobs do, and DVC reruns a stage only then.
"""

import json
import os
import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

import omrl_core
from omrl_core import names
from omrl_core.compute.device import choose
from omrl_core.data import ids
from omrl_core.files import sha256
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags
from omrl_core.report import limits, options

from ..running import receipts
from ..running.job import PLAN, digest
from ..running.store import Store
from . import brought, estimates, runs, status, sweep
from .datasets import Datasets
from .params import Params, read
from .schedule import Schedule
from .sources import PIPELINE

ROOMY = 1_000_000  # episodes, which no rule's options can exceed


def run() -> None:
    params, plan = prepared()
    estimates.refuse_oversize(plan.jobs)
    files = {stage: _stage(plan, stage) for stage in plan.jobs}
    files["report"] = _report(plan, params)
    files["workers"] = {"cluster": params.top["cluster"], "gpus": _gpus(plan.device)}
    files["sources"] = plan.sources.listing()
    shutil.rmtree(PLAN, ignore_errors=True)
    PLAN.mkdir(parents=True)
    for name, content in files.items():
        text = json.dumps(content, indent=1, sort_keys=name != "evaluate", default=str)
        (PLAN / f"{name}.json").write_text(text)
    status.show_plan(params, plan)


def prepared() -> tuple[Params, Schedule]:
    """The selection and its jobs, with whatever `dvc pull` has brought taken into account."""
    params = read()
    brought.restore()
    receipts.adopt(Store())
    return params, schedule(params)


def schedule(params: Params) -> Schedule:
    top = params.top
    # A cluster's GPUs may all be on other nodes.
    elsewhere = top["cluster"] != "local" and top["device"] == "cuda"
    plan = Schedule(Path(top["extensions"]), "cuda" if elsewhere else choose(top["device"]))
    datasets, axes = Datasets(params, plan), sweep.axes(params)
    _refuse_unreportable(params)
    selected = {
        run: [datasets.plan(*run[:2], seed) for seed in params.data_seeds(run)]
        for run in params.runs()
    }
    datasets.link_other_imports()
    for learner, own in axes.items():
        algos = {a for a, entry in top["algos"].items() if entry["learner"] == learner}
        tuned = [run for run in selected if run.algo in algos and sweep.concerns(own, run.algo)]
        sweep.add(plan, params, datasets, learner, own, {run: selected.pop(run) for run in tuned})
    for run, data in selected.items():
        found = runs.jobs(plan, params, run.algo, data, runs.Folders())
        for job in (*found.train, *found.evaluate):
            plan.add(job)
        plan.runs += found.runs
    plan.runs = list({digest(run): run for run in plan.runs}.values())
    _refuse_unreportable(params, sum(run.get("tasks", 0) for run in plan.runs))

    # A typo stops here even in an entry that is not selected. Only budgets depend on the family.
    tags = Tags(top["preset"], "point-robot", "point", "gcc", "expert")
    every = dict.fromkeys([*top["learners"], *(algo["learner"] for algo in top["algos"].values())])
    agents = {name: recipes.traits(runs.learner_recipe(params, name, tags)).agent for name in every}
    for name, algo in top["algos"].items():
        runs.rule_recipe(params, name, tags, agents[algo["learner"]], ROOMY)
    return plan


def _refuse_unreportable(params: Params, rows: int = 0) -> None:
    selected = params.runs()
    algos, cells = {run.algo for run in selected}, {run[:2] for run in selected}
    limits.check(
        len(algos) * len(params.budgets), len(cells), max(map(params.seeds, selected)), rows
    )
    shorts = {names.short(family) for family, _ in cells}
    limits.check_names(algos)
    limits.check_names(shorts)
    families = {*shorts, *names.BUILT_IN["family"], *(ids.parse(i).family for i in brought.find())}
    options.parse(params.top["report"]).check(params.top["algos"], families)


def _stage(plan: Schedule, stage: str) -> dict[str, Any]:
    jobs = [asdict(job) for job in plan.jobs[stage].values()]
    driver = plan.sources.fingerprint([f"{PIPELINE}.running.stage"])
    content: dict[str, Any] = {"driver": driver, "jobs": jobs, "sweep": None}
    if stage == "evaluate" and plan.sweep:
        content["sweep"] = {"keys": _swept(plan), "learners": plan.sweep}
        finals = (setting for settings in plan.sweep.values() for setting in settings)
        jobs = jobs + [job for final in finals for job in (*final["train"], *final["evaluate"])]
    if any(job["watched"] is not None for job in jobs):
        # Only the job store knows what a user's code has read, so DVC must let it look.
        content["planned_at"] = time.time_ns()
    return content


def _report(plan: Schedule, params: Params) -> dict[str, Any]:
    folder = Path(omrl_core.__file__).with_name("report")
    assets = [path for path in folder.rglob("*.*") if path.suffix not in (".py", ".pyc")]
    code = plan.sources.fingerprint([f"{PIPELINE}.report"], ["matplotlib", "pandas"])
    return {key: params.top[key] for key in ("suite", "preset", "task_seed", "report")} | {
        "seeds": params.seed_counts,
        "params": params.written,
        "runs": plan.runs,
        "notes": plan.notes,
        "sweep": _swept(plan),
        "code": digest([code, sorted(map(sha256, assets))]),
    }


def _swept(plan: Schedule) -> list[str]:
    return [key for settings in plan.sweep.values() for key in settings[0]["values"]]


def _gpus(device: str) -> list[str]:
    """This machine's, as CUDA_VISIBLE_DEVICES names them."""
    count = torch.cuda.device_count() if device == "cuda" else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))

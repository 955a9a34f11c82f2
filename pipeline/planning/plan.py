"""plan: check params.yaml, and write every stage's job list."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from omrl_core.agents.checkpoint import MANIFEST, WEIGHTS
from omrl_core.compute.device import choose
from omrl_core.envs.point import PointRobot
from omrl_core.errors import OmrlError
from omrl_core.methods.controls.agent import OracleAgent
from omrl_core.names import reference
from omrl_core.presets import recipes
from omrl_core.presets.layers import Settings, merge
from omrl_core.presets.tags import Tags
from omrl_core.resolve import load, parameters

from ..running.stage import PLAN
from . import estimates, sources
from .datasets import Datasets, Planned
from .params import Params, read
from .schedule import Schedule


def run() -> list[Path]:
    params = read()
    plan = schedule(params)
    estimates.refuse_oversize(plan.jobs)
    driver = plan.code([f"{sources.PIPELINE}.running.stage"])
    files: dict[str, Any] = {
        name: {"folders": plan.folders[name], "driver": driver if jobs else None}
        | {"jobs": [asdict(job) for job in jobs.values()]}
        for name, jobs in plan.jobs.items()
    }
    files["report"] = {key: params.top[key] for key in ("suite", "preset", "task_seed")} | {
        "seeds": params.seed_counts,
        "params": params.written,
        "runs": plan.runs,
        "notes": plan.notes,
    }
    files["cluster"] = params.top["cluster"]
    shutil.rmtree(PLAN, ignore_errors=True)
    for name, content in files.items():
        path = PLAN / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=1, sort_keys=True, default=str))
    print(*plan.notes, describe(params), sep="\n")
    return [PLAN]


def describe(params: Params) -> str:
    runs = params.runs()
    families, algos = ({getattr(run, axis) for run in runs} for axis in ("family", "algo"))
    listed = ", ".join(sorted(families)) if len(families) < 10 else f"{len(families)} families"
    return (
        f"Suite {params.top['suite']}, preset {params.top['preset']}, "
        f"{params.seed_counts} seed(s): {', '.join(sorted(algos))} on {listed}."
    )


def schedule(params: Params) -> Schedule:
    top, runs = params.top, params.runs()
    plan = Schedule(top["learners"], top["algos"], Path(top["extensions"]))
    # A cluster's GPUs may all be on other nodes.
    elsewhere = top["cluster"] != "local" and top["device"] == "cuda"
    device = "cuda" if elsewhere else choose(top["device"])
    datasets = Datasets(params, plan, device)
    planned = {pair: datasets.plan(*pair) for pair in sorted({run[:2] for run in runs})}
    datasets.link_other_imports()
    wanted = {(planned[run[:2]], run.algo): params.seeds(run) for run in runs}
    for (dataset, algo), seeds in wanted.items():
        _add_algorithm(plan, params, dataset, algo, seeds, device)
    # A typo stops here even in an entry that is not selected. Only budgets depend on the family.
    roomy = Tags(top["preset"], "point-robot", "point", "gcc", "expert")
    learners = {name: _learner(params, name, roomy) for name in top["learners"]}
    for name, algo in top["algos"].items():
        rule = _rule(params, name, roomy, {"episodes": 1_000_000})
        recipes.check_fit(load(learners[algo["learner"]]["use"]).produces, rule, f"algos.{name}")
    return plan


def _learner(params: Params, name: str, tags: Tags) -> Settings:
    own, where = params.top["learners"][name], f"learners.{name}"
    recipe = recipes.learner(name, tags, own, where)
    takes = {*parameters(load(recipe["use"])), *recipe}
    shared = merge({}, {key: value for key, value in params.top["train"].items() if key in takes})
    return recipes.learner(name, tags, merge(own, shared), "train") if shared else recipe


def _rule(params: Params, name: str, tags: Tags, forced: Settings) -> Settings:
    own = dict(params.top["algos"][name])
    del own["learner"]
    rule, where = own.pop("rule"), f"algos.{name}"
    return recipes.rule(rule, tags, merge(own, forced), where)


def _add_algorithm(
    plan: Schedule, params: Params, data: Planned, algo: str, seeds: int, device: str
) -> None:
    top = params.top
    learner = top["algos"][algo]["learner"]
    recipe = _learner(params, learner, data.tags)
    budget = top["evaluate"]["episodes"]
    rule = _rule(params, algo, data.tags, {} if budget is None else {"episodes": budget})
    agent = load(recipe["use"]).produces
    if agent is OracleAgent and not data.has_task_vectors:
        raise OmrlError(
            f"algo: {algo} needs the task parameters, and the dataset of {data.name} has none. "
            "Import it with --tasks, or leave this algorithm out."
        )
    for seed in range(seeds):
        place, label = (
            f"{data.name}/{data.quality}/seed{seed}",
            f"{data.name} ({data.quality}), seed {seed}",
        )
        model, logs = f"data/models/{learner}/{place}", f"data/logs/{learner}/{place}"
        results = f"data/results/{algo}/{place}" if data.test_tasks else None
        row = {"family": data.name, "quality": data.quality, "algo": algo, "seed": seed}
        plan.runs.append(row | {"learner": learner, "results": results, "logs": logs})
        plan.add(
            f"train/{learner}",
            f"{learner} on {label}",
            {"recipe": recipe, "device": device},
            {"data": data.file("train")},
            {"model": model, "logs": logs},
            estimates.training(recipe, data.spec),
            seed=seed,
        )
        if not (results and data.family and data.environment):
            continue
        inputs = {"split": data.file("tasks"), "manifest": f"{model}/{MANIFEST}"}
        inputs["weights"] = f"{model}/{WEIGHTS}"
        if part := {"offline": "test", "shifted": "train"}.get(rule["source"]):
            inputs["context"] = data.file(part)
        if isinstance(data.family, PointRobot) and seed == 0:
            inputs["paths"] = data.file("train")
        # MACAW has no critic of its own: it always learns from the reward that it observes.
        dense = recipe["dense_critic"] and "backbone" in recipe["options"]
        spec = {
            "key": row | {"preset": top["preset"], "task_seed": top["task_seed"]},
            "use": reference("family", data.environment),
            "environment": data.family.name,
            "recipe": rule,
            "curves": params.curves,
            "protocol": data.tags.protocol,
            "critic_reward": "dense" if dense else "sparse",
        }
        repeats = 1 + params.curves * recipe["snapshots"]
        plan.add(
            f"evaluate/{algo}",
            f"{algo} on {label}",
            spec,
            inputs,
            {"results": results},
            estimates.evaluation(data.family, data.test_tasks, rule["episodes"] * repeats),
            data.family.simulators,
            [agent.__module__],
        )

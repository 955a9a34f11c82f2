"""The train and evaluate jobs of one algorithm on one family and quality."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from omrl_core.agents.checkpoint import MANIFEST, WEIGHTS
from omrl_core.collect import rerun
from omrl_core.envs.point import PointRobot
from omrl_core.errors import OmrlError
from omrl_core.jobs import specs
from omrl_core.jobs.evaluating import CONTEXT
from omrl_core.presets import recipes
from omrl_core.presets.layers import Settings, merge
from omrl_core.presets.tags import Tags
from omrl_core.resolve import load, parameters, references

from ..running.job import Job
from . import estimates
from .datasets import Planned
from .params import Params
from .schedule import Schedule


class Folders(NamedTuple):
    """Where jobs put their files, with {learner} and {algo} to fill in."""

    models: str = "data/models/{learner}"
    logs: str = "data/logs/{learner}"
    results: str = "data/results/{algo}"


class Jobs(NamedTuple):
    train: list[Job]
    evaluate: list[Job]
    runs: list[dict[str, Any]]  # what each evaluation is, and where its files are


def learner_recipe(params: Params, name: str, tags: Tags) -> Settings:
    own, where = params.top["learners"].get(name, {}), f"learners.{name}"
    recipe = recipes.learner(name, tags, own, where)
    takes = {*parameters(load(recipe["use"])), *recipe}
    shared = merge({}, {key: value for key, value in params.top["train"].items() if key in takes})
    if "steps" in shared:
        shared["steps"] = _steps(shared["steps"], recipes.traits(recipe).steps)
    return recipes.learner(name, tags, merge(own, shared), "train") if shared else recipe


def _steps(given: Any, own: int | None) -> Any:
    """A multiple such as `4x` is of the learner's own steps."""
    multiple = re.fullmatch(r"(\d{0,9}\.?\d{1,9}) ?[xX\N{MULTIPLICATION SIGN}]", str(given))
    return round(float(multiple[1]) * own) if multiple and own else given


def rule_recipe(params: Params, algo: str, tags: Tags, agent: type, budget: int | None) -> Settings:
    own = {k: v for k, v in params.top["algos"][algo].items() if k != "learner"}
    rule = own.pop("rule")
    own |= {"episodes": budget} if budget else {}
    recipe = specs.adaptation(rule, tags, own, agent, f"algos.{algo}")
    stored = params.top["collect"].get("stored")
    named = stored.get("policies") if isinstance(stored, dict) else None
    return specs.with_behaviours(recipe, tags, named, "collect.stored.policies")


def jobs(
    plan: Schedule,
    params: Params,
    algo: str,
    datasets: Sequence[Planned],
    folders: Folders,
    note: str = "",
) -> Jobs:
    """Seed k trains on `datasets[k]`. `note` tells these jobs from others in messages."""
    top, first, found = params.top, datasets[0], Jobs([], [], [])
    learner = top["algos"][algo]["learner"]
    recipe = learner_recipe(params, learner, first.tags)
    traits = recipes.traits(recipe)
    if traits.needs_tasks and not first.has_task_vectors:
        raise OmrlError(
            f"algo: {algo} needs the task parameters, and the dataset of {first.name} has none. "
            "Import it with --tasks, or leave this algorithm out."
        )
    # A rule that runs no episodes of its own is the same at every budget.
    by_budget = (rule_recipe(params, algo, first.tags, traits.agent, n) for n in params.budgets)
    rules = list({rule["episodes"]: rule for rule in by_budget}.values())
    rules = rules[-1:] if first.tuning else rules
    models, logs, results = (part.format(learner=learner, algo=algo) for part in folders)
    modules = sorted({traits.agent.__module__, *references(recipe)})
    cost, curves = estimates.training(recipe, first.spec), params.curves and not first.tuning

    for seed, data in enumerate(datasets):
        place = f"{data.name}/{data.quality}/seed{seed}"
        label = f"{note} on {data.name} ({data.quality}), seed {seed}"
        row: dict[str, Any] = {"family": data.name, "quality": data.quality, "algo": algo}
        row |= {"seed": seed, "data_seed": data.data_seed}
        spec: dict[str, Any] = {"recipe": recipe, "device": plan.device}
        outputs = {"model": f"{models}/{place}", "logs": f"{logs}/{place}"}
        job = plan.job("train", learner + label, spec, {"data": data.file("train")}, outputs, cost)
        # Stock optimisers import the compiler's front end, which would take seconds in every job.
        job = replace(job, modules=job.modules + ["torch._dynamo"] * (not traits.batched))
        found.train.append(replace(job, seed=seed, batched=traits.batched, trial=data.tuning))
        run = row | {"learner": learner, "logs": outputs["logs"], "results": None}
        if not (data.evaluated and data.family):
            found.runs.append(run)
            continue

        for rule in rules:
            if "behaviours" in rule and data.brought:  # a missing policy stops before any training
                rerun.files(data.brought, rule["behaviours"]["named"])
            drawn = rule is rules[-1] and not data.tuning
            spec = {
                "key": row | {"preset": top["preset"], "task_seed": top["task_seed"]},
                "families": data.families,
                "recipe": rule,
                "trust": [module for module in modules if not module.startswith("omrl_core.")],
                "curves": curves,
                "drawn": drawn,
                "protocol": data.tags.protocol,
                "train_steps": traits.steps,
                "critic_reward": traits.critic_reward,
            }
            inputs = _inputs(data, outputs["model"], rule)
            if isinstance(data.family, PointRobot) and seed == 0 and drawn:
                inputs["paths"] = data.file("train")
            out = {
                "results": f"{results}/{place}" + f"-episodes{rule['episodes']}" * (len(rules) > 1)
            }
            episodes = rule["episodes"] * (1 + curves * recipe["snapshots"])
            effort = estimates.evaluation(data.family, sum(data.evaluated.values()), episodes)
            simulators = data.family.simulators
            job = plan.job("evaluate", algo + label, spec, inputs, out, effort, simulators, modules)
            found.evaluate.append(replace(job, trial=data.tuning))
            found.runs.append(run | out | {"tasks": sum(data.evaluated.values())})
    return found


def _inputs(data: Planned, model: str, rule: Settings) -> dict[str, str]:
    """An online rule's job is given no data at all."""
    inputs = {"split": data.file("tasks"), "manifest": f"{model}/{MANIFEST}"}
    inputs["weights"] = f"{model}/{WEIGHTS}"
    if whose := CONTEXT.get(rule["source"]):
        for name in data.evaluated:
            inputs[f"context {name}"] = data.file(name if whose == "own" else whose)
    return inputs

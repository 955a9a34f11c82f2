"""What must hold of a method's parts. Each is trained at toy size on a few point robots."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from omrl_core import names
from omrl_core.adapt.evaluate import evaluate
from omrl_core.adapt.trial import Outcome, source_of
from omrl_core.agents.base import Agent
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.checks.claims import holds
from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform
from omrl_core.compute.replay import Recording, samples_of
from omrl_core.compute.resume import Resume
from omrl_core.data.dataset import Dataset
from omrl_core.errors import OmrlError
from omrl_core.learners.base import Learner, allows
from omrl_core.learners.train import build, train
from omrl_core.objectives.base import Encoding
from omrl_core.presets import catalogue, recipes
from omrl_core.presets.layers import Settings
from omrl_core.presets.tags import Tags
from omrl_core.resolve import load, parameters, references

TOY = Tags("fast", "point-robot", "point", "gcc", "random", smoke=True)
TRAIN, TEST = range(5), range(5, 8)


def learner_checks(reference: str) -> Iterator[str]:
    """A built-in method's class is checked with its preset."""
    presets = (recipes.learner(name, TOY, {}) for name in recipes.learners() if name != "context")
    own = next((recipe for recipe in presets if recipe["use"] == reference), None)
    return _training_checks(own or recipes.learner(reference, TOY, {}))


def agent_checks(reference: str) -> Iterator[str]:
    name = _learner_for(load(reference))
    yield f"the learner {name} produces it"
    yield from _training_checks(recipes.learner(name, TOY, {}))


def backbone_checks(reference: str) -> Iterator[str]:
    return _training_checks(recipes.learner("focal", TOY, {"backbone": reference}))


def encoder_checks(reference: str) -> Iterator[str]:
    recipe = recipes.learner("focal", TOY, {"encoder": reference})
    learner: Any = build(_toy_data(TRAIN), recipe, [0])
    context = learner.next_context(0)
    each, shape = learner.encoder.embed(context), (*context.done.shape, learner.encoder.latent)
    claim = "`embed` gives one embedding per transition"
    yield holds(each.shape == shape, claim, f"Got {tuple(each.shape)} for {shape}.")
    yield from _training_checks(recipe)


def objective_checks(reference: str) -> Iterator[str]:
    recipe = recipes.learner("context", TOY, {"objectives": {reference: 1}})
    seeds = [0, 1, 2] if allows(recipe, "batch") else [0]
    learner: Any = build(_toy_data(TRAIN), recipe, seeds)
    (objective,), context = learner.objectives.values(), learner.next_context(0)
    each = learner.encoder.embed(context)
    loss = objective.loss(Encoding(context, learner.tasks, each, learner.encoder.pool(each)))
    claim = "the loss has one value per seed"
    yield holds(loss.shape == (len(seeds),), claim, "Keep the first axis.")
    yield holds(loss.requires_grad, "the loss has a gradient", "Compute it from `z` or `each`.")
    (gradient,) = torch.autograd.grad(loss.sum(), each, materialize_grads=True)
    claim = "the loss and its gradient are finite"
    yield holds(loss.isfinite().all() and gradient.isfinite().all(), claim, "Guard sqrt and log.")
    yield holds(gradient.any(), "the gradient reaches the encoder", "Use `z` or `each`.")
    yield from _training_checks(recipe)


def rule_checks(reference: str) -> Iterator[str]:
    first, *_ = parameters(load(reference)).values()
    name = _learner_for(Agent if first.annotation in (first.empty, Any) else first.annotation)
    yield f"it fits the learner {name}, with context '{source_of(load(reference))}'"
    agent = _trained(recipes.learner(name, TOY, {}))
    before = {key: value.clone() for key, value in agent.state_dict().items()}
    one, again = (_outcome(agent, reference) for _ in range(2))
    yield f"it keeps to its budget and gives a belief that can act ({len(one.rollouts)} episodes)"
    unchanged = all(torch.equal(value, before[key]) for key, value in agent.state_dict().items())
    yield holds(unchanged, "it leaves the agent unchanged", "Copy a tensor before altering it.")
    same = np.array_equal(one.returns, again.returns)
    yield holds(same, "the same seed gives the same returns", "Draw from `trial.rng` alone.")


def _training_checks(recipe: Settings) -> Iterator[str]:
    data, eager = _toy_data(TRAIN), recipe | {"execution": "eager"}
    checkpoint = train(data, eager, [1], "cpu")[0].checkpoint
    agent, untrained = checkpoint.agent, build(data, eager, [1]).agent
    pairs = list(zip(agent.parameters(), untrained.parameters(), strict=True))
    moved = not pairs or not all(torch.equal(*pair) for pair in pairs)
    yield holds(
        moved, "training changes the agent, with finite losses", "Call `backward`, then `step`."
    )
    yield holds(
        _same(agent, _trained(eager)),
        "the same seed gives the same weights",
        "Draw from the global generators or `data.rng`, and keep nothing in a module or class.",
    )
    yield holds(
        _same(agent, _killed_and_resumed(eager)),
        "a killed training resumes to the same weights",
        "Keep what changes in modules, optimisers, tensors or numbers that are attributes.",
    )
    if allows(recipe, "batch"):  # one place in both batches, so that rounding is the same
        beside = (train(data, eager, [other, 1], "cpu")[1].checkpoint.agent for other in (0, 2))
        yield holds(
            _same(*beside),
            "a seed trains the same whichever seeds are beside it",
            "Never mix the first axis, build networks with MLP, and draw from `data.rng`.",
        )
    if allows(recipe, "replay"):
        learner = build(data, eager, [1])
        for phase in learner.phases():
            for steps in samples_of(phase.kind, range(phase.steps), 2).values():
                Recording(phase.update, steps, learner, learner.rng)
        yield "its updates can be replayed"

    with TemporaryDirectory() as folder:
        checkpoint.save(folder)
        loaded = Checkpoint.load(folder, [type(agent).__module__, *references(recipe)]).agent
    rules = [rule for rule in catalogue.built_in("rule") if recipes.fits(type(agent), rule)]
    if not rules:
        yield "its checkpoint loads; no built-in rule fits the agent, so it needs one of its own"
        return
    returns = [[_outcome(a, rule, episodes=3).returns for a in (agent, loaded)] for rule in rules]
    yield holds(
        all(np.array_equal(before, after) for before, after in returns),
        f"its checkpoint loads, and acts the same under {', '.join(rules)}",
        "Keep what the agent needs in its `state_dict`, and draw from the `rng` that it is given.",
    )


def _toy_data(tasks: range) -> Dataset:
    family = names.family("point-robot")
    data = uniform(Order(family, family.tasks(8, 100)[tasks], tasks, 100, episodes=3))["random"]
    return replace(data, meta=replace(data.meta, environment=family.name))


def _learner_for(agent: type) -> str:
    """A learner of this kind of agent: one beside it in its file, or a built-in one."""
    beside = [
        f"{agent.__module__}:{name}"
        for name, value in vars(sys.modules[agent.__module__]).items()
        if isinstance(value, type) and issubclass(value, Learner) and hasattr(value, "produces")
    ]
    for name in (*beside, "focal", *(name for name in recipes.learners() if name != "context")):
        if issubclass(recipes.traits(recipes.learner(name, TOY, {})).agent, agent):
            return name
    raise OmrlError(f"no built-in learner, and none in its file, produces a {agent.__name__}.")


def _trained(recipe: Settings, scratch: Path | None = None) -> Agent:
    return train(_toy_data(TRAIN), recipe, [1], "cpu", scratch)[0].checkpoint.agent


def _killed_and_resumed(recipe: Settings) -> Agent:
    def kill(fraction: float) -> None:
        if fraction > 0.25:
            raise InterruptedError

    interval, Resume.interval = Resume.interval, 0
    with TemporaryDirectory() as scratch:
        try:
            with suppress(InterruptedError):
                train(_toy_data(TRAIN), recipe, [1], "cpu", Path(scratch), kill)
        finally:
            Resume.interval = interval
        return _trained(recipe, Path(scratch))


def _same(first: Agent, second: Agent) -> bool:
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def _outcome(agent: Agent, rule: str, **changes: Any) -> Outcome:
    recipe, test = recipes.rule(rule, TOY, changes), _toy_data(TEST)
    data = {"offline": test, "shifted": _toy_data(TRAIN)}.get(recipe["source"])
    tasks = np.array(test.meta.tasks)
    return evaluate(agent, names.family("point-robot").make(tasks), tasks, recipe, 0, data)

"""Contract checks for a user's objective, rule or task family: `omrl check`."""

import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from omrl_core import api, names
from omrl_core.adapt.trial import source_of
from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform, uniform_round
from omrl_core.data.dataset import Dataset
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.learners.train import build, train
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags
from omrl_core.resolve import load

TOY = Tags("fast", "point-robot", "point", "gcc", "random", smoke=True)


def check(reference: str) -> Iterator[str]:
    """Yields each property that holds, and raises at the first that does not."""
    if ":" not in reference:
        raise OmrlError(f"'{reference}' is not module:object, such as lab.spread:Spread.")
    component = load(reference)
    checks: Callable[[str], Iterator[str]]
    if isinstance(component, type) and issubclass(component, Objective):
        checks = _objective
    elif isinstance(component, type) and issubclass(component, TaskFamily):
        checks = _family
    elif callable(component) and not isinstance(component, type):
        checks = _rule
    else:
        raise OmrlError(
            f"{reference} is not a subclass of Objective or TaskFamily, or a rule function. "
            "See docs/extending.md."
        )
    try:
        yield from checks(reference)
    except OmrlError as error:
        raise OmrlError(f"{reference}: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        file = reference.partition(":")[0].replace(".", "/") + ".py"
        own = [frame for frame in frames if frame.filename.endswith(file)]
        place = f" at {file}, line {own[-1].lineno}" if own else ""
        raise OmrlError(f"{reference} failed{place}: {type(error).__name__}: {error}") from None


def _holds(condition: Any, claim: str, remedy: str) -> str:
    if not condition:
        raise OmrlError(f"it is not so that {claim}. {remedy}")
    return claim


def _toy_data() -> tuple[Dataset, Dataset]:
    family = names.family("point-robot")
    data = uniform(Order(family, family.tasks(8, 100), range(8), 100, episodes=3))["random"]
    return api.split(replace(data, meta=replace(data.meta, environment=family.name)), 3)


def _objective(reference: str) -> Iterator[str]:
    data, _ = _toy_data()
    recipe = recipes.learner("context", TOY, {"objectives": {reference: 1}})
    learner: Any = build(data, recipe, [0, 1, 2])
    (objective,), context = learner.objectives.values(), learner.next_context(0)
    each = learner.encoder.embed(context)
    loss = objective.loss(Encoding(context, learner.tasks, each, learner.encoder.pool(each)))
    yield _holds(loss.shape == (3,), "the loss has one value per seed", "Keep the first axis.")
    yield _holds(loss.requires_grad, "the loss has a gradient", "Compute it from `z` or `each`.")
    (gradient,) = torch.autograd.grad(loss.sum(), each, materialize_grads=True)
    claim = "the loss and its gradient are finite"
    yield _holds(loss.isfinite().all() and gradient.isfinite().all(), claim, "Guard sqrt and log.")
    yield _holds(gradient.any(), "the gradient reaches the encoder", "Use `z` or `each`.")

    # The same place in both batches, so that rounding cannot tell them apart.
    runs = (train(data, recipe, [other, 1], "cpu")[1] for other in (0, 2))
    pairs = zip(*(run.checkpoint.agent.parameters() for run in runs), strict=True)
    yield _holds(
        all(torch.equal(first, second) for first, second in pairs),
        "a seed trains the same whichever seeds are beside it",
        "Never mix the first axis, build networks with MLP, and draw from `data.rng`.",
    )


def _rule(reference: str) -> Iterator[str]:
    data, test = _toy_data()
    rule = recipes.rule(reference, TOY, {})
    for name in ("focal", "focal-ensemble", "gcc-plus", "macaw", "borel", "blind", "oracle"):
        recipe = recipes.learner(name, TOY, {})
        if recipes.fits(load(recipe["use"]).produces, rule["use"]):
            break
    else:
        raise OmrlError("no learner trains the agent that its first parameter is annotated with.")
    yield f"it fits the learner {name}, with context '{source_of(load(rule['use']))}'"
    checkpoint = train(data, recipe, [0], "cpu")[0].checkpoint
    before = {key: value.clone() for key, value in checkpoint.agent.state_dict().items()}
    first, second = (api.evaluate(checkpoint, test, reference, train=data) for _ in range(2))
    yield f"it keeps to its budget and gives a belief that can act ({len(first.rollouts)} episodes)"
    after = checkpoint.agent.state_dict()
    unchanged = all(torch.equal(value, after[key]) for key, value in before.items())
    yield _holds(unchanged, "it leaves the agent unchanged", "Copy a tensor before altering it.")
    same = np.array_equal(first.returns, second.returns)
    yield _holds(same, "the same seed gives the same returns", "Draw from `trial.rng` alone.")


def _family(reference: str) -> Iterator[str]:
    family = names.family(reference)
    tasks = np.asarray(family.tasks(4, 0))
    shaped = tasks.ndim == 2 and len(tasks) == 4 and np.isfinite(tasks).all()
    yield _holds(shaped, "tasks are a finite [n, D] array", "Return one row per task.")
    same = np.array_equal(tasks, family.tasks(4, 0))
    yield _holds(same, "the same seed gives the same tasks", "Use np.random.default_rng(seed).")

    env, spec = family.make(tasks), family.spec
    obs, step = env.reset(np.arange(4)), env.step(np.zeros((4, spec.act), np.float32))
    shapes = obs.shape, step.obs.shape, np.shape(step.reward), np.shape(step.terminated)
    claim = f"observations are [tasks, {spec.obs}], and rewards and terminations [tasks]"
    yield _holds(shapes == ((4, spec.obs), (4, spec.obs), (4,), (4,)), claim, f"Got {shapes}.")

    order = Order(family, tasks, range(4), 0, 1)
    first, again = (uniform_round(order, "check", 0).episodes for _ in range(2))
    alone = uniform_round(Order(family, tasks[3:], [3], 0, 1), "check", 0).episodes
    finite = np.isfinite(first.obs).all() and np.isfinite(first.rewards).all()
    yield _holds(finite, "observations and rewards are finite", "Check the dynamics.")
    same = np.array_equal(first.obs, again.obs) and np.array_equal(first.rewards, again.rewards)
    yield _holds(same, "a seed and actions fix an episode", "Draw noise from the reset's seeds.")
    apart = np.allclose(first.obs[3:], alone.obs) and np.allclose(first.rewards[3:], alone.rewards)
    yield _holds(apart, "a task runs the same beside others as alone", "Keep rows independent.")

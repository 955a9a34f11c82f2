"""What must hold of a task family."""

from collections.abc import Iterator

import numpy as np

from omrl_core import names
from omrl_core.checks.claims import holds
from omrl_core.collect.base import Order
from omrl_core.collect.uniform import uniform_round


def family_checks(reference: str) -> Iterator[str]:
    family = names.family(reference)
    tasks = np.asarray(family.tasks(4, 0))
    shaped = tasks.ndim == 2 and len(tasks) == 4 and np.isfinite(tasks).all()
    yield holds(shaped, "tasks are a finite [n, D] array", "Return one row per task.")
    same = np.array_equal(tasks, family.tasks(4, 0))
    yield holds(same, "the same seed gives the same tasks", "Use np.random.default_rng(seed).")

    env, spec = family.make(tasks), family.spec
    obs, step = env.reset(np.arange(4)), env.step(np.zeros((4, spec.act), np.float32))
    shapes = obs.shape, step.obs.shape, np.shape(step.reward), np.shape(step.terminated)
    claim = f"observations are [tasks, {spec.obs}], and rewards and terminations [tasks]"
    yield holds(shapes == ((4, spec.obs), (4, spec.obs), (4,), (4,)), claim, f"Got {shapes}.")

    order = Order(family, tasks, range(4), 0, 1)
    first, again = (uniform_round(order, "check", 0).episodes for _ in range(2))
    alone = uniform_round(Order(family, tasks[3:], [3], 0, 1), "check", 0).episodes
    finite = np.isfinite(first.obs).all() and np.isfinite(first.rewards).all()
    yield holds(finite, "observations and rewards are finite", "Check the dynamics.")
    same = np.array_equal(first.obs, again.obs) and np.array_equal(first.rewards, again.rewards)
    yield holds(same, "a seed and actions fix an episode", "Draw noise from the reset's seeds.")
    apart = np.allclose(first.obs[3:], alone.obs) and np.allclose(first.rewards[3:], alone.rewards)
    yield holds(apart, "a task runs the same beside others as alone", "Keep rows independent.")

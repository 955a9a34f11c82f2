"""A learner's updates one at a time, run as a training runs them."""

from itertools import count

from omrl_core.compute.replay import replayed
from omrl_core.learners.train import build


def stepper(data, recipe, device="cpu", seeds=1):
    """A function that takes the next step of each of the learner's phases."""
    learner = build(data, recipe, range(seeds), device)
    phases, steps = [phase for phase in learner.phases() if phase.steps], count()
    each = [
        replayed(p.update, p.kind, range(p.steps), learner, learner.rng, recipe["execution"])
        for p in phases
    ]
    return lambda: [update(step) for step in [next(steps)] for update in each]

"""Every rule's whole evaluation, simulation included, with a barely trained `fast` agent."""

from functools import cache

import numpy as np
import pytest
from timing import FAMILIES, random_data

from omrl_core import api
from omrl_core.presets import catalogue

LEARNERS = {"gcc-plus": "gcc-plus", "maml": "macaw", "recurrent": "borel"}
LEARNERS |= {"uncertainty": "focal-ensemble", "blind": "blind", "oracle": "oracle"}
LEARNERS |= {"self-guided": "meta-dt", "unprompted": "meta-dt"}
BRIEF = {
    "meta-dt": {"model_steps": 1},
    "borel": {"vae_steps": 1},
    "focal-ensemble": {"model_steps": 1},
}


@cache
def trained(size, learner):
    train, test = api.split(random_data(FAMILIES[size], 50 if size == "ml1" else 100, 2))
    (checkpoint,) = api.train(train, learner, steps=1, device="cpu", **BRIEF.get(learner, {}))
    return checkpoint, test, train


@pytest.mark.parametrize("size", FAMILIES)
@pytest.mark.parametrize("rule", catalogue.built_in("rule"))
def test_rule(benchmark, rule, size):
    checkpoint, test, train = trained(size, LEARNERS.get(rule, "focal"))
    outcome = benchmark.pedantic(api.evaluate, [checkpoint, test, rule], {"train": train})
    assert np.isfinite(outcome.scored).all() and len(outcome.scored) == test.task_count

"""One update of every learner, sampling included, run as a training runs it."""

from functools import partial
from statistics import median

import pytest
from learner_cases import LEARNERS
from plain_focal import PlainFocal
from stepping import stepper
from timing import FAMILIES, random_data, seconds, tags

from omrl_core import names
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags


def updates(family, recipe):
    return stepper(random_data(family, 40, 45), recipe)


@pytest.mark.parametrize("size", FAMILIES)
def test_focal_update(benchmark, ratio, size):
    recipe = recipes.learner("focal", tags(FAMILIES[size], "paper"), {})
    update = updates(FAMILIES[size], recipe)
    plain, times = PlainFocal.like(recipe, names.family(FAMILIES[size]).spec), []
    last = benchmark.pedantic(
        update, setup=lambda: times.append(seconds(plain.update)), rounds=9, warmup_rounds=2
    )
    ratio(median(times[2:]), "a plain update")
    assert all(value.isfinite().all() for metrics in last for value in metrics.values())


@pytest.mark.parametrize("size", FAMILIES)
@pytest.mark.parametrize("name", LEARNERS)
def test_fast_update(benchmark, ratio, name, size):
    """Over 20 steps, since some learners skip work on some of them."""
    recipe = recipes.learner(name, tags(FAMILIES[size]), {})
    update, eager = (
        updates(FAMILIES[size], recipe | {"execution": how}) for how in ("auto", "eager")
    )
    last = benchmark.pedantic(twenty, [update], rounds=3, warmup_rounds=1)
    eager()
    ratio(seconds(partial(twenty, eager)), "eager")
    assert all(value.isfinite().all() for metrics in last for value in metrics.values())


def twenty(update):
    return [update() for _ in range(20)][-1]


@pytest.mark.parametrize(
    ("rival", "preset", "backbone"),
    [(rival, "fast", "brac") for rival in ("classifier", "focal", "unicorn", "csro")]
    + [("classifier", "paper", backbone) for backbone in ("brac", "sac")],
)
def test_retro_saving(benchmark, ratio, rival, preset, backbone):
    """On Ant. The two take turns, so that the machine's drift falls on both."""
    ant = Tags.of(names.family("ant-dir"), "replay", preset, "retro")
    changes = {"backbone": backbone, "execution": "replay"}
    ours, theirs = (
        updates("ant-dir", recipes.learner(name, ant, changes)) for name in ("retro", rival)
    )
    times, rounds = [], 40 if preset == "fast" else 3

    def rivals_turn():
        times.append(seconds(partial(twenty, theirs)))

    last = benchmark.pedantic(twenty, [ours], setup=rivals_turn, rounds=rounds, warmup_rounds=1)
    ratio(median(times[1:]), rival)
    assert all(value.isfinite().all() for metrics in last for value in metrics.values())

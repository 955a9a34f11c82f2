"""One update of every learner, sampling included, run as a training runs it."""

from functools import partial
from itertools import count
from statistics import median

import pytest
import torch
from plain_focal import PlainFocal
from timing import FAMILIES, random_data, seconds, tags
from toys import LEARNERS, cuda

from omrl_core import names
from omrl_core.compute.replay import replayed
from omrl_core.learners.train import build
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags


def updates(family, recipe, device="cpu", seeds=1):
    """A function that takes the next step of each of the learner's phases."""
    learner = build(random_data(family, 40, 45), recipe, range(seeds), device)
    phases, steps = [phase for phase in learner.phases() if phase.steps], count()
    each = [
        replayed(p.update, p.kind, range(p.steps), learner, learner.rng, recipe["execution"])
        for p in phases
    ]
    return lambda: [update(step) for step in [next(steps)] for update in each]


def against_plain(benchmark, ratio, size, device, seeds, rounds):
    def finished(work):
        work()
        if device == "cuda":
            torch.cuda.synchronize()

    recipe = recipes.learner("focal", tags(FAMILIES[size], "paper"), {})
    update = updates(FAMILIES[size], recipe, device, seeds)
    benchmark.pedantic(finished, [update], rounds=rounds, warmup_rounds=2)
    options, spec = recipe["options"], random_data(FAMILIES[size], 1, 1).spec
    brac = options["backbone"]["options"]
    dual_steps = brac["dual_steps"] * (brac["divergence"] == "dual")
    with torch.device(device):
        plain = PlainFocal(spec, options["context_size"], dual_steps)
        times = [seconds(partial(finished, plain.update)) for _ in range(rounds + 2)]
    ratio(seeds * median(times[2:]), f"{seeds} plain update(s)")
    assert all(value.isfinite().all() for metrics in update() for value in metrics.values())


@pytest.mark.parametrize("size", FAMILIES)
def test_focal_update(benchmark, ratio, size):
    against_plain(benchmark, ratio, size, "cpu", seeds=1, rounds=9)


@cuda
@pytest.mark.parametrize("seeds", [1, 6])
@pytest.mark.parametrize("size", FAMILIES)
def test_cuda_update(benchmark, ratio, size, seeds):
    against_plain(benchmark, ratio, size, "cuda", seeds, rounds=200)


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

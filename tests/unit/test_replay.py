"""Recorded updates compute what the plain ones do."""

import gc
import sys
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from learner_cases import BRANCHES, CASES, FAST, PLAIN, TOY
from torch import nn
from toys import assert_same, point_data

from omrl_core import api
from omrl_core.compute import replay
from omrl_core.compute.seeding import seeded
from omrl_core.compute.streams import Streams
from omrl_core.compute.tape import Tape
from omrl_core.learners.train import train
from omrl_core.presets import recipes

REPLAYED = {label: case for label, case in (CASES | BRANCHES).items() if case[0] not in PLAIN}


def trained(name, changes, execution, device="cpu", tags=TOY):
    recipe = recipes.learner(name, tags, {**changes, "execution": execution})
    return train(point_data()[0], recipe, [0, 1], device)[1]


@pytest.fixture
def recordings(monkeypatch):
    made, real = [], replay.Recording
    monkeypatch.setattr(replay, "Recording", lambda *args: made.append(real(*args)) or made[-1])
    return made


@pytest.mark.parametrize(("name", "changes"), REPLAYED.values(), ids=REPLAYED)
def test_a_replayed_training_has_the_bits_of_a_plain_one(name, changes, recordings, caplog):
    plain = trained(name, changes, "eager")
    assert not recordings
    replayed = trained(name, changes, "replay")
    assert recordings and not caplog.messages
    assert_same(replayed, plain)
    assert replayed.log == plain.log


@pytest.mark.parametrize("name", ["focal", "csro", "retro-unicorn", "corro", "macaw", "borel"])
@pytest.mark.slow
def test_so_has_one_with_the_papers_settings(name, caplog):
    paper = replace(TOY, preset="paper", group="metaworld")
    assert_same(*(trained(name, {"steps": 7}, how, tags=paper) for how in ("replay", "eager")))
    assert not caplog.messages


def test_so_has_one_in_bfloat16(monkeypatch):
    wide = {"steps": 4, "tasks": 2, "batch": 4, "policy": {"width": 128}}
    in_float32 = trained("blind", wide | {"bfloat16": False}, "replay", tags=FAST)
    monkeypatch.setattr("omrl_core.learners.train.has_bfloat16", lambda device: True)
    replayed, plain = (trained("blind", wide, how, tags=FAST) for how in ("replay", "eager"))
    assert_same(replayed, plain)
    assert replayed.log != in_float32.log


@pytest.mark.parametrize("collector", ["sac", "shared-sac"])
def test_a_replayed_collector_gives_the_same_data(collector, recordings):
    options = {"iterations": 4, "random_episodes": 2, "checkpoints": 1, "policy_period": 2}
    plain, replayed = (
        api.collect(
            "point-robot",
            tasks=3,
            episodes=1,
            collector=collector,
            **{collector: options | {"execution": how}},
        )
        for how in ("eager", "replay")
    )
    assert len(recordings) == 2
    assert np.array_equal(plain.actions, replayed.actions)


def test_the_former_setting_compile_replays(recordings):
    assert_same(*(trained("blind", {}, how) for how in ("compile", "eager")))
    assert recordings


def test_a_users_component_is_replayed_only_on_request():
    own = {"objectives": {"lab.spread:Spread": 1}}
    assert recipes.learner("focal", TOY, {})["execution"] == "auto"
    assert recipes.learner("focal", TOY, own)["execution"] == "eager"
    assert_same(trained("focal", own, "replay"), trained("focal", own, "auto"))


def test_a_tape_reuses_the_memory_of_dead_temporaries():
    x = torch.zeros(1000)

    def chain():
        y = x
        for _ in range(50):
            y = y + 1
        return y

    tape = Tape(chain)
    x += 7
    assert tape().tolist() == [57] * 1000
    assert len({kernel.keywords["out"].data_ptr() for kernel in tape.kernels}) == 2


def test_a_tape_computes_constants_once_and_restores_those_changed_in_place():
    x = torch.ones(3)

    def function():
        twos = 2 * torch.ones_like(x)
        first = twos * x
        twos[1:] += x[1:]
        return first + twos

    tape = Tape(function)
    x *= 5
    assert [tape().tolist() for _ in range(2)] == [[12, 17, 17]] * 2
    assert len(Tape(lambda: x * (torch.arange(3) + 1).sqrt()).kernels) == 1


def test_a_tape_draws_new_random_numbers():
    tape = Tape(lambda: torch.randn(3))
    assert tape().tolist() != tape().tolist()


class Summing(nn.Module):
    """Each update adds `term` of some fresh numbers to a buffer."""

    def __init__(self, term):
        super().__init__()
        self.term, self.rng, self.count, self.loose = term, Streams([0]), 0, torch.zeros(())
        self.register_buffer("total", torch.zeros(1))

    def update(self, step):
        self.total += self.term(self, self.rng.normal(9), step)
        return {"total": self.total.clone()}

    def totals(self, how):
        update = replay.replayed(self.update, lambda step: None, range(8), self, self.rng, how)
        with seeded():
            return [update(step)["total"].item() for step in range(8)]


def counting(self, x, step):
    self.count += 1
    return x.sum() * (self.count > 6)


def rebinding(self, x, step):
    self.loose = self.loose + x.sum()
    return self.loose


def normalised_gradient(self, x, step):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(nn.functional.layer_norm(x, [9])[0, 0], x)[0][0, 1]


@pytest.mark.parametrize(("term", "cause"), [
    (lambda self, x, step: x[x > 0].mean(), "depends on the data"),
    (lambda self, x, step: x.masked_select(x > 0).mean(), "depends on the data"),
    (lambda self, x, step: (x > 0).nonzero().sum(), "depends on the data"),
    (lambda self, x, step: x.round().unique().mean(), "depends on the data"),
    (lambda self, x, step: x[0].repeat_interleave((x[0] > 0) + 1).mean(), "depends on the data"),
    (lambda self, x, step: x.sum() if x[0, 0] > 0 else x.max(), "into Python"),
    (lambda self, x, step: x[0, : (x > 0).sum()].sum(), "into Python"),
    (lambda self, x, step: max(x[0].tolist()), "into Python"),
    (lambda self, x, step: float(x.numpy().max()), "into Python"),
    (lambda self, x, step: float(np.max(np.asarray(x))), "into Python"),
    (lambda self, x, step: x.sum() * min(1, step / 5), "differs from the eager update"),
    (lambda self, x, step: x.sum() * np.random.random(), "differs from the eager update"),
    (counting, "assigns to count"),
    (rebinding, "assigns to loose"),
    (lambda self, x, step: torch.where(x > 0, x, 0).sum(), None),
    (lambda self, x, step: x[0, x[0].argsort()][0], None),
    (lambda self, x, step: nn.functional.dropout(x).sum(), None),
    (lambda self, x, step: self.loose.add_(x.sum()), None),
    (normalised_gradient, None),
])  # fmt: skip
def test_an_update_is_replayed_rightly_or_else_runs_eagerly_and_says_why(term, cause, caplog):
    assert Summing(term).totals("replay") == Summing(term).totals("eager")
    assert [cause in message for message in caplog.messages] == ([True] if cause else [])


def test_training_goes_on_where_torch_has_changed_under_the_tape(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "omrl_core.compute.tape", None)
    assert_same(trained("retro", {}, "replay"), trained("retro", {}, "eager"))
    assert len(caplog.messages) == 1 and "Going on eagerly" in caplog.text


def test_stock_optimisers_are_not_replayed(caplog):
    assert_same(*(trained("lab.gru:Gru", {"steps": 3}, how) for how in ("replay", "eager")))
    assert "optimiser keeps state in Python" in caplog.text


def test_a_dead_recording_frees_its_graph_at_once(monkeypatch):
    """Left to the cycle collector, a CUDA graph could be freed during a later capture."""
    graphs = []

    def stand_in(program):
        graph = partial(program)
        graphs.append(weakref.ref(graph))
        return graph

    monkeypatch.setattr(replay, "_tape", stand_in)
    gc.disable()
    try:
        trained("retro", {}, "replay")
        assert graphs and [graph() for graph in graphs] == [None] * len(graphs)
    finally:
        gc.enable()

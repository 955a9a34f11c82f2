"""Recorded and compiled updates compute what the plain ones do."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import CASES, FAST, TOY, assert_same, cuda, point_data, weights

from omrl_core import api
from omrl_core.compute import replay
from omrl_core.compute.tape import Tape
from omrl_core.errors import OmrlError
from omrl_core.learners.train import train
from omrl_core.presets import recipes

# Every branch that depends on the step's number is taken more than once.
BRANCHES = {
    "periods": ("retro-unicorn", {"tasks_period": 3, "backbone": "td3bc", "steps": 100}),
    "dual": ("focal", {"brac": {"divergence": "dual", "alpha_lr": 1, "value_penalty": True}}),
    "pretraining": ("corro", {"tasks_period": 2, "pretrain_steps": 45}),
    "windows": ("borel", {"window": 16}),
}


def trained(name, changes, execution, device="cpu", tags=TOY):
    recipe = recipes.learner(name, tags, {**changes, "execution": execution})
    return train(point_data()[0], recipe, [0, 1], device)[1]


def assert_close(first, second):
    """Adam magnifies the rounding of a gradient near 0, so single weights may stray."""
    gaps = torch.cat([(v - weights(second)[k]).flatten() for k, v in weights(first).items()])
    assert gaps.abs().mean() < 1e-4  # a step moves a weight by 3e-4 to 3e-3
    assert [row["value"] for row in first.log] == pytest.approx(
        [row["value"] for row in second.log], rel=0.02, abs=1e-3
    )


@pytest.fixture
def recordings(monkeypatch):
    made, real = [], replay.Recording
    monkeypatch.setattr(replay, "Recording", lambda *args: made.append(real(*args)) or made[-1])
    return made


@pytest.mark.parametrize(("name", "changes"), (CASES | BRANCHES).values(), ids=CASES | BRANCHES)
def test_a_replayed_training_has_the_bits_of_a_plain_one(name, changes, recordings):
    plain = trained(name, changes, "eager")
    assert not recordings
    replayed = trained(name, changes, "replay")
    assert recordings
    assert_same(replayed, plain)
    assert replayed.log == plain.log


@pytest.mark.parametrize("name", ["focal", "csro", "retro-unicorn", "corro", "macaw", "borel"])
def test_so_has_one_with_the_papers_settings(name):
    paper = replace(TOY, preset="paper", group="metaworld")
    assert_same(*(trained(name, {"steps": 7}, how, tags=paper) for how in ("replay", "eager")))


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


def test_a_compiled_training_follows_the_plain_one(recordings):
    name, changes = BRANCHES["dual"]
    fused = trained(name, changes, "compile")
    assert recordings and not any(isinstance(one.run, Tape) for one in recordings)
    assert_close(fused, trained(name, changes, "eager"))


def test_a_machine_without_a_compiler_trains_all_the_same():
    script = """
from test_replay import assert_same, trained
assert_same(*(trained("blind", {"backbone": "bc"}, how) for how in ("compile", "eager")))
"""
    paths = os.pathsep.join([os.path.dirname(__file__), *sys.path])  # noqa: PTH120
    env = os.environ | {"CXX": "no-such-compiler", "PYTHONPATH": paths}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Going on without compiling" in done.stderr and "Traceback" not in done.stderr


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


def test_a_tape_freezes_neither_random_numbers_nor_decisions():
    tape, x = Tape(lambda: torch.randn(3)), torch.ones(1)
    assert tape().tolist() != tape().tolist()
    with pytest.raises(OmrlError, match="cannot be replayed"):
        Tape(lambda: x if x > 0 else -x)


@cuda
@pytest.mark.parametrize(("name", "changes"), (CASES | BRANCHES).values(), ids=CASES | BRANCHES)
def test_cuda_graphs_follow_the_plain_training(name, changes):
    assert_close(*(trained(name, changes, how, "cuda") for how in ("replay", "eager")))


@cuda
@pytest.mark.parametrize("name", ["focal", "retro"])
def test_compiled_cuda_graphs_follow_the_plain_training(name, caplog):
    paper = replace(TOY, preset="paper")
    assert_close(*(trained(name, {}, how, "cuda", paper) for how in ("compile", "eager")))
    assert "without compiling" not in caplog.text

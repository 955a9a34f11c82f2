"""What a collector says of itself, a user's own, `mixed` data and action noise."""

import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omrl_core import api, names
from omrl_core.collect import orders
from omrl_core.collect.base import Order, collector, pooled_provenance
from omrl_core.collect.check import check
from omrl_core.collect.run import run_collector
from omrl_core.collect.scripted import scripted
from omrl_core.collect.stages import marks, mixture
from omrl_core.collect.uniform import uniform
from omrl_core.errors import OmrlError
from omrl_core.presets.tags import Tags

LAB = """
import numpy as np
from omrl_core.collect.base import collector

def walk(order, errors):
    def episode(number):
        noise = iter(errors(number))
        def act(obs, reward):
            towards = 3 * (order.tasks - obs) / 10
            return towards + next(noise), towards
        return order.run(act, "walk", number)
    return [episode(number) for number in range(order.episodes)]

def given(order, rounds):
    return {order.quality: order.dataset(order.quality, rounds)}

@collector("medium")
def stroll(order, *, noise: float = 0.1):
    return given(order, walk(order, lambda number: noise * order.normal("walk", number)))

@collector("expert")
def unseeded(order):
    return given(order, walk(order, lambda number: np.random.default_rng().random(20)))

def shared_noise(order):
    rng = np.random.default_rng(0)
    return given(order, walk(order, lambda number: rng.random((20, len(order.tasks), 2))))

together = collector("expert", all_tasks=True)(lambda order: shared_noise(order))
apart = collector("expert")(lambda order: shared_noise(order))

@collector("expert")
def flattering(order):
    rounds = walk(order, lambda number: np.zeros(20))
    rounds[0].episodes.rewards[:] = 0
    return given(order, rounds)

@collector("expert")
def brief(order):
    return given(order, walk(order, lambda number: np.zeros(20))[:1])

@collector("expert", "medium", trains=True)
def forgetful(order):
    return given(order, walk(order, lambda number: np.zeros(20)))
"""


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(LAB)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own", raising=False)


def tags(family="point-robot", quality="expert", preset="fast", smoke=False):
    return Tags.of(names.family(family), quality, preset, "gcc", smoke)


def order_for(name, count, episodes, **more):
    family = names.family(name)
    return Order(family, family.tasks(count, 100), range(count), 100, episodes, **more)


@pytest.mark.parametrize("key", ["stroll", "own:stroll"])
def test_a_users_collector_runs_with_its_options_and_is_recorded(key):
    changes = {"collector": "own:stroll", key: {"noise": 0.05}, "tasks": 4}
    runs = orders.orders(tags(quality="medium"), changes)
    ((_, order),), ((_, reference),) = runs["data"], runs["expert"]
    assert not orders.trains(order) and orders.trains(reference)  # SAC still gives the scale
    data = run_collector(names.family("point-robot"), task_seed=0, **order)["medium"]
    made = data.meta.provenance
    assert (made["collector"], made["noise"]) == ("stroll", 0.05)
    assert made["action_noise"] == pytest.approx(0.05, rel=0.03)
    assert len(data.lengths) == 4 * 45


@pytest.mark.parametrize(
    ("family", "quality", "changes", "message"),
    [
        ("point-robot", "expert", {"collector": "own:stroll"}, "gives only medium data"),
        ("point-robot", "expert", {"collector": "own:walk"}, "Put @collector"),
        ("point-robot", "medium", {"collector": "own:stroll", "strol": {}}, "mean 'stroll'"),
        ("point-robot", "medium", {"collector": "own:stroll", "stroll": {"nose": 1}}, "'noise'"),
        ("point-robot", "medium", {"collector": "own:stroll", "stroll": 3}, "collect.stroll"),
        ("point-robot", "replay", {"collector": "shared-sac"}, "not replay data"),
        ("point-robot", "expert", {"collector": "scripted"}, "only Meta-World's"),
        ("point-robot", "expert", {"collector": "stored"}, "no stored policies"),
    ],
)
def test_a_wrong_choice_stops_the_plan(family, quality, changes, message):
    with pytest.raises(OmrlError, match=message):
        orders.orders(tags(family, quality), changes)


def test_the_decorator_needs_known_qualities():
    with pytest.raises(OmrlError, match="needs the qualities"):
        collector(lambda order: {})
    with pytest.raises(OmrlError, match="mean 'expert'"):
        collector("expret")


def test_only_a_collector_that_says_so_gets_all_tasks_at_once():
    def spans(name):
        parts = orders.orders(tags(), {"collector": name, "shard": 60})["data"]
        return [(order["start"], order["stop"]) for _, order in parts]

    assert spans("own:apart") == [(0, 60), (60, 100)]
    assert spans("own:together") == spans("shared-sac") == [(0, 100)]


def test_one_training_serves_every_quality_and_its_sizes_are_foreseen():
    family, qualities = names.family("point-robot"), ["expert", "medium", "mixed", "replay"]
    runs = [orders.orders(tags(quality=q, smoke=True), {"episodes": 20})["data"] for q in qualities]
    order = runs[0][0][1]
    assert runs == [[(quality, order)] for quality in qualities]
    made = run_collector(family, task_seed=100, **order)
    counts = [len(made[quality].lengths) / 6 for quality in qualities]
    assert counts == [orders.episodes(family, order, q) for q in qualities] == [20, 20, 18, 35]
    early, late = made["mixed"].returns.reshape(6, 18)[:, [0, -1]].mean(0)
    assert (
        early < -18 and late == pytest.approx(made["expert"].returns.mean(), abs=1) and late > -12
    )
    noise = [made[quality].meta.provenance["action_noise"] for quality in qualities]
    assert 0 < noise[0] < noise[2] < 0.63  # an untrained policy's: the RMS of tanh of a normal
    longer = orders.orders(tags(), {})["data"][0][1]
    assert orders.seconds(family, longer) > 3 * orders.seconds(family, order) > 0


@pytest.mark.parametrize(("name", "claims"), [("stroll", 6), ("together", 5)])
def test_sound_collectors_pass_the_check(name, claims):
    assert len(list(check(f"own:{name}"))) == claims


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unseeded", "same seeds give the same data"),
        ("apart", "all_tasks=True"),
        ("flattering", "replay in the environment"),
        ("brief", "each task has its episodes"),
        ("forgetful", "gave no medium data"),
    ],
)
def test_the_check_names_each_fault(name, message):
    with pytest.raises(OmrlError, match=message):
        list(check(f"own:{name}"))


def test_the_manuals_examples_hold(tmp_path):
    root = Path(__file__).parents[2]
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs/families.md").read_text(), re.S)
    assert (root / "lab/pendulum.py").read_text() in blocks
    (tmp_path / "own.py").write_text(blocks[-1])
    assert len(list(check("own:straight"))) == 6


@given(st.integers(1, 500))
def test_a_mixture_is_even_and_ends_with_the_final_policy(episodes):
    stages = mixture(episodes)
    assert stages == sorted(stages) and stages[-1] == 17 and (stages[0] == 0 or episodes == 1)
    assert len(set(stages)) == min(episodes, 18) and len(set(Counter(stages).values())) == 1
    assert abs(len(stages) - episodes) <= 9


def test_checkpoints_are_densest_early():
    assert marks(100, 4) == [7, 25, 57, 100]


@pytest.mark.slow
def test_scripted_mixed_data_goes_from_poor_to_expert():
    order = order_for("push", 1, 3, quality="mixed")
    first, _, last = scripted(order)["mixed"].returns
    expert = scripted(replace(order, episodes=1, quality="expert"))["expert"]
    assert first < last / 2 and last == pytest.approx(expert.returns[0], rel=0.1)
    assert expert.meta.provenance["action_noise"] == pytest.approx(0.1, abs=0.02)


def test_action_noise_counts_only_steps_that_happened_and_is_pooled_by_task():
    falling = uniform(order_for("walker-param", 3, 2))["random"]
    assert falling.lengths.max() < 200
    assert falling.meta.provenance["action_noise"] == pytest.approx(3**-0.5, rel=0.05)

    def part(count, noise):
        order = order_for("point-robot", count, 1)
        still = np.zeros((count, 2))
        run = order.run(lambda *_: (still + noise, still) if noise else still, "test", 0)
        return order.dataset("expert", [run])

    assert pooled_provenance([part(3, 0.2), part(1, 5)])["action_noise"] == 0.4  # 5 is clipped to 1
    assert pooled_provenance([part(3, 0.2), part(1, None)])["action_noise"] is None


def test_a_datasets_action_noise_does_not_depend_on_its_shards():
    changes = {"collector": "own:stroll", "tasks": 3, "episodes": 1, "sac": {"iterations": 1}}
    made = (
        api.collect("point-robot", "medium", shard=n, **changes).meta.provenance for n in (1, 3)
    )
    assert next(made) == next(made)


@pytest.mark.slow
def test_collectors_that_do_not_train_leave_torch_out():
    modules = ", ".join(
        f"omrl_core.collect.{m}" for m in ["orders", "run", "uniform", "scripted", "stored"]
    )
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

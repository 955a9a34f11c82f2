"""What `--family` checks of an import, and which references may scale a score."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from toy_datasets import coded, walked

from omrl_core import names
from omrl_core.data import card, header, importing, minari_io, references
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.formats.options import Options
from omrl_core.envs.rollout import rollout
from omrl_core.errors import OmrlError
from omrl_core.types import Episodes

ID = "omrl/mine/expert-v0"


def recorded(name, tasks, steps, flag=False):
    """Two random episodes in each task, cut after `steps`. `flag` calls that a termination."""
    family, rng = names.family(name), np.random.default_rng(0)
    env, spec = family.make(np.array(tasks)), replace(family.spec, horizon=steps)

    def actor(obs, rewards):
        return rng.uniform(-1, 1, (len(tasks), spec.act))

    runs = [rollout(env, spec, actor, np.arange(len(tasks)) + 9 * i).episodes for i in (1, 2)]
    meta = Meta(name, "expert", steps, list(range(len(tasks))), tasks=np.array(tasks).tolist())
    data = Dataset.from_episodes(meta, Episodes.stack(runs), np.full((len(tasks), 2), -1))
    return replace(data, terminated=data.terminated | flag)


@pytest.fixture
def load(tmp_path_factory):
    def load(dataset, family, id=ID, **options):
        importing.export(dataset, folder := tmp_path_factory.mktemp("files"), "d4rl")
        return importing.load(folder, "d4rl", id, Options(family=family, **options))

    return load


def with_meta(dataset, **changes):
    return replace(dataset, meta=replace(dataset.meta, **changes))


@pytest.mark.parametrize(
    "name", ["cheetah-vel", "ant-dir", "humanoid-dir", "ant-dir-pearl", "reach", "door-open"]
)
def test_simulated_families_refuse_tasks_in_the_wrong_order(load, name):
    tasks = names.family(name).tasks(2, seed=100)
    data = recorded(name, tasks, 30)
    assert "could not be checked" not in str(load(data, name, random_return=0).meta.provenance)
    with pytest.raises(OmrlError, match=rf"task_0\.hdf5: 'rewards': .*{name}.*order of --tasks"):
        load(with_meta(data, tasks=tasks[::-1].tolist()), name)


@pytest.mark.parametrize("name", ["hopper-param", "walker-param", "reach"])
def test_rewards_with_another_bonus_are_refused(load, name):
    data = recorded(name, names.family(name).tasks(1, seed=100), 30)
    assert load(data, name, random_return=0).rewards.tolist() == data.rewards.tolist()
    with pytest.raises(OmrlError, match="gives other rewards"):
        load(replace(data, rewards=data.rewards + 1), name)


def test_a_few_sparse_rewards_in_the_wrong_place_are_enough(load):
    data = walked("point-robot-sparse")
    with pytest.raises(OmrlError, match="gives other rewards"):
        load(replace(data, rewards=data.rewards * 0, dense_rewards=None), "point-robot-sparse")


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("name", ["point-robot", "cheetah-vel", "reach"])
def test_episodes_short_of_the_horizon_give_no_expert_reference(load, name, flag):
    data = recorded(name, names.family(name).tasks(2, seed=100), 12, flag)
    found = load(data, name)
    assert found.meta.expert_returns is None
    assert "episodes stop before the horizon" in " ".join(found.meta.provenance["notes"])
    assert references.usable(load(data, name, expert_return=50, random_return=0))


def test_a_fall_ends_a_whole_episode(load):
    data = recorded("walker-param", names.family("walker-param").tasks(2, seed=100), 200)
    assert data.terminated.all()
    found = load(data, "walker-param", random_return=0)
    np.testing.assert_allclose(found.meta.expert_returns, data.task_returns, rtol=1e-6)


def test_an_unfinished_last_episode_does_not_lower_the_reference(tmp_path):
    data = walked(tasks=1)
    importing.export(data, file := tmp_path / "a.hdf5", "d4rl")
    with h5py.File(file, "a") as arrays:
        del arrays["infos"]
        for key in set(arrays) - {"metadata"}:
            arrays[key] = arrays.pop(key)[:45]
    found = importing.load(file, "d4rl", ID, Options(family="point-robot"))
    assert found.lengths.tolist() == [20, 20, 5]
    assert found.meta.expert_returns == pytest.approx([data.returns[:2].mean()])


def averaged(lengths, terminated, environment):
    """An import whose expert reference is the mean of all its episodes, as 0.4.0 stored them."""
    data = coded(lengths, terminated, 200, environment=environment)
    provenance = {"collector": "imported"}
    return with_meta(data, expert_returns=data.task_returns.tolist(), provenance=provenance)


@pytest.mark.parametrize(
    ("lengths", "terminated", "environment", "usable"),
    [
        ([[200, 200, 200]], [0, 0, 0], "cheetah-vel", True),
        ([[199, 199, 199]], [0, 0, 0], "cheetah-vel", True),
        ([[80, 80, 80]], [0, 0, 0], "cheetah-vel", False),
        ([[200, 200, 20]], [0, 0, 0], "cheetah-vel", False),
        ([[80, 70, 60]], [1, 1, 1], "cheetah-vel", False),
        ([[80, 70, 60]], [1, 1, 1], "walker-param", True),
        ([[80, 80, 80]], [1, 1, 1], "walker-param", False),
    ],
)
def test_a_stored_mean_of_short_episodes_is_not_used(lengths, terminated, environment, usable):
    data = averaged(lengths, terminated, environment)
    assert references.usable(data) == usable
    assert references.usable(with_meta(data, expert_returns=[1000.0]))


def test_a_stored_wrong_scale_reaches_neither_the_card_nor_the_next_root(tmp_path):
    minari_io.write(averaged([[80, 80]], [0, 0], "reach"), tmp_path, ID)
    metadata, stored = header.metadata(tmp_path, ID), header.read(tmp_path, ID)
    assert "ref_max_score" not in metadata
    minari_io.write_metadata(metadata | {"ref_min_score": 0, "ref_max_score": 9}, tmp_path / ID)
    minari_io.share(tmp_path, tmp_path / "next", ID)
    assert header.metadata(tmp_path / "next", ID) == metadata
    text = card.text(ID, stored, minari_io.unscored(tmp_path, ID, stored))
    assert "stop before the horizon" in text and "Expert reference" not in text


@pytest.mark.parametrize(("expert", "scored"), [(-1139, False), (-400, True)])
def test_an_expert_barely_above_random_gives_no_scale(tmp_path, expert, scored):
    minari_io.write(walked(expert_returns=[expert] * 4, random_returns=[-1178] * 4), tmp_path, ID)
    assert ("ref_max_score" in header.metadata(tmp_path, ID)) == scored
    stored = header.read(tmp_path, ID)
    text = card.text(ID, stored, minari_io.unscored(tmp_path, ID, stored))
    assert ("Expert reference" in text, "not clearly better" in text) == (scored, not scored)


@pytest.mark.slow
def test_a_start_that_rounding_moves_is_no_contradiction(load):
    family = names.family("disassemble")
    tasks = family.tasks(18, seed=100)[14:]
    data = with_meta(recorded("disassemble", tasks, 3), tasks=tasks.round(3).tolist())
    starts = family.make(tasks.round(3)).reset(np.zeros(4))
    assert np.abs(starts - data.obs[::8])[:, 4:7].max() > 0.01
    assert "could not be checked" in str(load(data, "disassemble").meta.provenance["notes"])


def test_two_swapped_tasks_among_many_are_found(load):
    tasks = names.family("door-open").tasks(4, seed=100)
    data = with_meta(recorded("door-open", tasks, 3), tasks=tasks[[0, 2, 1, 3]].tolist())
    with pytest.raises(OmrlError, match=r"task_1\.hdf5.*another task's"):
        load(data, "door-open")

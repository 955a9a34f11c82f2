"""ML10 and ML45: which families are on which side, and that a pool's tasks are its members'."""

import minari
import numpy as np
import pytest
from metaworld import env_dict

from omrl_core import api, names
from omrl_core.data import minari_io
from omrl_core.data.dataset import Meta
from omrl_core.data.splits import Splitter
from omrl_core.envs.metaworld_names import POOLS, UNSEEN
from omrl_core.errors import OmrlError
from omrl_core.jobs import specs
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags


@pytest.mark.parametrize(
    ("name", "stock"), [("ml10", env_dict.ML10_V3), ("ml45", env_dict.ML45_V3)]
)
def test_the_families_and_the_protocol_are_metaworlds(name, stock):
    training, test = (
        {family.removesuffix("-v3") for family in stock[s]} for s in ("train", "test")
    )
    assert (set(POOLS[name][:-5]), set(POOLS[name][-5:]), set(UNSEEN[name])) == (
        training,
        test,
        test,
    )
    tags = Tags.of(names.family(name), "expert", "paper", "gcc")
    assert specs.members(name, tags, {}) == dict.fromkeys(training, 50) | dict.fromkeys(test, 40)
    assert recipes.rule("gcc", tags, {})["episodes"] == 10 + 1


@pytest.mark.parametrize("seed", range(10))
def test_validation_holds_out_whole_families_that_neither_pool_tests_on(seed):
    families = np.repeat(POOLS["ml45"], 2).tolist()
    sides = ["test" if family in UNSEEN["ml45"] else "train" for family in families]
    vectors = [[float(number)] for number in range(100)]
    meta = Meta("ml45", "", 1, list(range(100)), "ml45", vectors, families=families, sets=sides)
    sets = Splitter(validation_share=0.2, seed=seed)(meta)
    found = {name: {families[task] for task in own} for name, own in sets.items()}
    assert found["test"] == set(UNSEEN["ml45"]) and len(found["validation"]) == 8
    assert not found["validation"] & {*found["train"], *UNSEEN["ml10"], *UNSEEN["ml45"]}
    assert sum(map(len, sets.values())) == 100


@pytest.mark.slow
def test_ml10_from_collection_to_unseen_families(tmp_path):
    collected = api.collect("ml10", tasks=1, test_tasks=1, episodes=1, task_seed=100)
    minari_io.write(collected, tmp_path, "omrl/ml10/expert-v0")
    data = api.load_dataset("omrl/ml10/expert-v0", tmp_path)
    train, test = api.split(data)
    assert (train.meta.families, test.meta.families) == (POOLS["ml10"][:10], UNSEEN["ml10"])
    assert not data.obs[:, -3:].any()  # no goal
    with pytest.raises(OmrlError, match="tests on its unseen families"):
        api.split(data, 3)

    env = minari.MinariDataset(tmp_path / "omrl/ml10/expert-v0/data").recover_environment()
    for task in (0, 14):
        episode = data.episodes(np.array(task))
        assert np.array_equal(env.reset(options={"task": task})[0], episode.obs[0])
        assert np.array_equal(env.step(episode.actions[0])[0], episode.obs[1])

    # The official protocol scores three episodes. A task fixes its start, so they are the same.
    (checkpoint,) = api.train(train, "blind", steps=20)
    outcome = api.evaluate(checkpoint, test, "blind")
    checkpoint.training["seed"] = 1  # other reset seeds
    assert np.array_equal(outcome.scored, api.evaluate(checkpoint, test, "blind").scored)
    assert outcome.success.shape == (5,)

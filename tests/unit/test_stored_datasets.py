"""Datasets written in format 1 stay readable. Never regenerate these files: add new ones."""

from pathlib import Path

import minari
import numpy as np
import pytest

from omrl_core.data import header, minari_io, packed

STORED = Path(__file__).parents[1] / "stored/dataset-1"
ID = "omrl/point-robot-sparse/expert-v0"


@pytest.mark.parametrize(
    "read",
    [
        lambda: minari_io.read(STORED / "minari", ID),
        lambda: packed.read(STORED / "packed.safetensors"),
    ],
    ids=["minari", "packed"],
)
def test_format_1_opens(read):
    """Two tasks, in each of which the robot walks straight to the goal in ten steps."""
    dataset = read()
    assert (dataset.meta.environment, dataset.meta.tasks) == (
        "point-robot-sparse",
        [[1, 0], [0, 1]],
    )
    assert (dataset.lengths.tolist(), dataset.terminated.tolist()) == ([20, 20], [False, False])
    walked = np.minimum(np.arange(21) / 10, 1)
    np.testing.assert_allclose(dataset.obs[21:], np.outer(walked, [0, 1]), atol=1e-6)
    np.testing.assert_allclose(dataset.dense_rewards[:20], walked[1:] - 1, atol=1e-6)
    np.testing.assert_allclose(dataset.returns, 0.5 + 11, atol=1e-4)


def test_format_1_keeps_its_checksum():
    checksum = "30333da2264abf7922448e5221f4e2f323e9f7031207ed8d9cf8c22d21770ea7"
    assert header.read(STORED / "minari", ID).checksum == checksum


def test_stock_minari_opens_format_1():
    stock = minari.MinariDataset(STORED / "minari" / ID / "data")
    env = stock.recover_environment(task=1)
    assert env.spec.max_episode_steps == 20
    env.reset(seed=0)
    assert [env.step(action)[1] for action in stock[1].actions] == stock[1].rewards.tolist()
    assert minari.get_normalized_score(stock, np.array(5.75)) == pytest.approx(0.5)

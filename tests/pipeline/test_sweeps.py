"""A sweep ranks on validation tasks alone, and its winner is tested once."""

import json
import math

import pandas as pd
import pytest
from ruamel.yaml import YAML
from workspaces import Workspace, jobs_run

from omrl_core.presets.layers import merge
from pipeline.running.tuning import merits

SWEEP = {
    "rate": {"key": "learners.focal.brac.lr", "values": [1e-5, 1e-2, 1e30]},
    "tries": {"key": "algos.gcc.initial", "values": [1, 10]},
}


def rows(*pairs):
    return [
        {"family": family, "quality": "expert", "return": value, "score": score}
        for family, value, score in pairs
    ]


def test_settings_are_ranked_by_score_or_else_by_their_places():
    scored = [rows(("a", 1, 0.2), ("a", 1, 0.4), ("b", 1, 7.5)), rows(("a", None, None))]
    assert merits(scored) == pytest.approx([0.65, -math.inf])
    # The first wins by far on the dataset with large returns, and loses on both of the others.
    returns = [(1000, 1, 1), (0, 2, 2)]
    unscored = [rows(*((f, r, None) for f, r in zip("abc", own, strict=True))) for own in returns]
    assert merits(unscored) == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.slow
def test_a_grid_is_ranked_and_its_winner_retrained_tested_and_ready_to_paste(tmp_path):
    space = Workspace(tmp_path, ["gcc", "blind"], sweep=SWEEP, seeds=2, collect={"tasks": 12})
    output = space.run("dvc", "repro")
    assert jobs_run(output) == {
        **{"collect": 4, "publish": 1, "split": 2, "train": (3 + 1) * 2, "evaluate": (4 + 1) * 2},
        **{"retrain the winner": 2, "score the winner": 2},
    }

    tested, trials = (
        space.scores(),
        pd.concat(map(pd.read_csv, tmp_path.glob("data/tuned/trials/**/scores.csv"))),
    )
    assert set(tested.split) == {"test"} and set(trials.split) == {"validation"}
    assert len(tested) == 2 * 2 * tested.task.nunique()
    for path in tmp_path.glob("data/models/focal@*/**/agent.json"):
        trained = json.loads(path.read_text())["training"]["task_ids"]
        assert sorted([*trained, *set(trials.task), *set(tested.task)]) == list(range(12))

    ranking = pd.read_csv(tmp_path / "reports/sweep.csv").sort_values("rank")
    rate, tries = (SWEEP[name]["key"] for name in SWEEP)
    assert len(ranking) == 6 and set(ranking[rate][-2:]) == {1e30}  # which diverged
    means = pd.read_csv(tmp_path / "data/results/sweep.csv").groupby("rank").score.mean().dropna()
    assert means.is_monotonic_decreasing and len(means) == 4

    winner = YAML(typ="safe").load(tmp_path / "data/results/sweep.yaml")
    best = ranking.iloc[0]
    assert winner["learners"]["focal"] == {"brac": {"lr": best[rate]}}
    assert winner["algos"]["gcc"] == {"learner": "focal", "rule": "gcc", "initial": best[tries]}
    assert "initial:" in output.partition("Running stage 'report'")[2]
    assert "About 0 s" in space.run("omrl", "plan")

    space.set(**merge(space.params(), winner) | {"sweep": {}})
    assert jobs_run(space.run("dvc", "repro")) == {}
    assert space.scores().equals(tested)

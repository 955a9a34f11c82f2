"""How long the report stage takes, on synthetic results."""

import pytest
from made_up_results import workspace

from omrl_core.envs.metaworld_names import GOALS
from pipeline import report

POINTS = ["point-robot", "point-robot-sparse"]
SIZES = {
    "quick": (
        [*POINTS, ("point-robot", "medium"), "reach"],
        ["gcc", "focal-online", "focal", "classifier", "retro"],
        2,
    ),
    "53-families": (
        [*GOALS, *POINTS, "cheetah-vel"],
        ["gcc", "focal-online", "macaw-online", "focal", "macaw", "borel", "blind", "oracle"],
        6,
    ),
}


@pytest.mark.parametrize("size", SIZES)
def test_report_stage(benchmark, tmp_path, monkeypatch, size):
    stages = ("scores", "adaptation", "embeddings", "paths")
    monkeypatch.chdir(workspace(tmp_path, *SIZES[size], tasks=10, stages=stages))
    benchmark.pedantic(report.run, rounds=1)
    assert (tmp_path / "reports/figures/adaptation.pdf").exists()

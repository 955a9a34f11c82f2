"""The `fast` presets hold the winners of the equal sweeps in reports/tuning."""

from functools import reduce
from pathlib import Path

import pandas as pd
import pytest

from omrl_core import names
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags
from pipeline.planning import params, sweep

FOLDER = Path(__file__).parents[2] / "reports/tuning"


@pytest.mark.parametrize("name", ["point", "ant"])
def test_the_presets_are_the_winners_of_equal_sweeps(name):
    rows, grids = (
        pd.read_csv(FOLDER / f"{name}.csv"),
        sweep.axes(params.read(FOLDER / f"{name}.yaml")),
    )
    assert set(rows.learner) == grids.keys()
    for learner, own in rows.groupby("learner"):
        (best, *_), ((key, values),) = own.query("rank == 1").itertuples(), grids[learner].items()
        assert len(values) == 3 and set(own.value) == set(values) and set(own.key) == {key}
        tags = Tags.of(names.family(best.family), best.quality, "fast", "gcc")
        path = key.split(".")[2:]
        path = ["backbone", "options", path[1]] if len(path) > 1 else path
        assert reduce(dict.get, path, recipes.learner(learner, tags, {})["options"]) == best.value

"""Every algorithm, family and quality, and the three example extensions, at toy size."""

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from workspaces import STAGES, Workspace, blocks, jobs_run

from omrl_core import names
from omrl_core.envs.metaworld_names import GOALS, POOLS
from omrl_core.presets.layers import merge

pytestmark = pytest.mark.slow
CONTEXTS = {
    "zero-shot": ["focal-zero-shot", "meta-dt-zero-shot", "spc-zero-shot"],
    "online": [
        "gcc",
        "gcc-plus",
        "recall",
        "focal-online",
        "uncertainty",
        "macaw-online",
        "borel",
        "meta-dt",
        "csro-random",
        "gcc-cloned",
    ],
    "offline": [
        *("focal", "macaw", "classifier", "retro", "unicorn", "csro", "corro"),
        *("retro-focal", "retro-unicorn", "prompt-dt", "pearl", "gentle", "er-trl", "spc"),
    ],
    "shifted": ["focal-shifted"],
    "none": ["blind", "oracle"],
}


def test_every_algorithm_on_a_point_robot_and_a_metaworld_family(tmp_path):
    space, context = Workspace(tmp_path), {a: c for c, algos in CONTEXTS.items() for a in algos}
    settings = f"algo={'+'.join(context)}", "family=point-robot+reach"
    words = (word for setting in settings for word in ("-S", setting))
    assert "leaked" not in space.run("dvc", "exp", "run", *words)
    scores = space.scores()
    assert scores.groupby(["family", "algo"]).size().tolist() == [2] * 2 * len(context)
    assert scores.context.tolist() == scores.algo.map(context).tolist()
    online = scores.family.map({"point-robot": 20, "reach": 3})
    expected = online.where(scores.context == "online", 1 + (scores.context == "shifted"))
    assert scores.episodes.tolist() == expected.tolist()
    sizes = scores.query("family == 'point-robot'").groupby("algo").context_size.first()
    assert sizes[["focal", "macaw", "gcc", "blind"]].tolist() == [20, 256, 19 * 20, 0]
    assert np.isfinite(scores[["return", "score"]]).all(axis=None)
    assert scores.success.notna().tolist() == (scores.family == "reach").tolist()


def test_seeds_are_pooled_although_falls_change_the_sizes_of_their_data_and_contexts(tmp_path):
    space = Workspace(tmp_path, ["focal"], family="walker-param", quality="random", seeds=2)
    space.set(data_seed="each", collect={"episodes": 10})
    space.stage(*STAGES)
    scores = space.scores()
    assert scores.transitions.nunique() == 2 and scores.context_size.nunique() > 2
    assert "focal [" not in (space.path / "reports/table.md").read_text(encoding="utf-8")


def test_every_quality_of_every_kind_of_family(tmp_path):
    variants = ["ant-dir-pearl", "humanoid-dir-pearl", "cheetah-dir"]  # of robots that get all
    others = {*GOALS, *POOLS, *variants}
    families = [name for name in names.BUILT_IN["family"] if name not in others] + ["push"]
    suite = {"family": families, "quality": list(names.QUALITIES), "toy": True, "curves": True}
    suite["also"] = [{"family": variants, "quality": "mixed"}]
    space = Workspace(tmp_path, ["focal"], suites={"smoke": suite}, collect={"tasks": 3})
    space.stage(*STAGES)
    scores = space.scores()
    cells = len(names.QUALITIES) * len(families) + len(variants)
    assert len(scores.groupby(["family", "quality"])) == cells
    assert np.isfinite(scores["return"]).all()
    assert set(scores.dropna(subset="critic_reward").family) == {"point-robot-sparse"}
    assert set(scores.query("seen == 1").family) == {"cheetah-dir"}
    curve = pd.read_csv(tmp_path / "data/results/focal/ant-dir/replay/seed0/curves.csv")
    assert curve.step.tolist() == [10, 20]


def test_the_example_extensions_get_rows_and_rerun_only_when_edited(tmp_path):
    space = Workspace(tmp_path, ["focal"])
    (example,) = blocks("extending", "yaml")
    space.set(**merge(space.params(), YAML(typ="safe").load(example)))
    space.run("dvc", "repro")
    assert len(space.scores().groupby(["family", "algo"])) == 6
    assert all(name in (tmp_path / "reports/table.md").read_text() for name in ("slide", "spread"))

    space.append("lab/best.py", "EDITED = 1\n")
    assert jobs_run(space.run("dvc", "repro")) == {"evaluate": 2}
    file = tmp_path / "lab/spread.py"
    file.write_text(file.read_text().replace(".relu().square()", ".relu()"))
    assert space.compute() == {"train": 2, "evaluate": 2}
    file = tmp_path / "lab/slide.py"
    file.write_text(file.read_text().replace("0.1 * action", "0.2 * action"))
    assert space.compute() == {"collect": 2, "publish": 1, "split": 1, "train": 3, "evaluate": 3}

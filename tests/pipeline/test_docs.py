"""The manual's examples, run as a reader would run them, at toy size."""

import re
import shutil
import subprocess
import sys
from functools import reduce

import imageio.v2 as imageio
import pandas as pd
import pytest
from loopback_hub import TOKEN, serving
from ruamel.yaml import YAML
from workspaces import ROOT, STAGES, Workspace, blocks

from omrl_core.presets.layers import merge
from pipeline.planning.params import read


def test_the_extension_examples_are_the_files_in_lab():
    files = [(ROOT / f"lab/{name}.py").read_text() for name in ("gru", "spread", "best", "slide")]
    assert set(files) <= set(blocks("extending", "python"))


@pytest.mark.parametrize(
    "page", ["README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / page).read_text())
    assert [link for link in links if not ((ROOT / page).parent / link).exists()] == []


@pytest.mark.slow
def test_the_commands_and_the_python_api(tmp_path):
    space = Workspace(tmp_path, ["gcc", "borel", "retro"], algo="gcc")
    tour, new_algorithm, _ = blocks("pipeline", "sh")
    shown = [line for line in space.run("bash", "-ec", tour).splitlines() if "gcc+borel " in line]
    assert shown and max(map(len, shown)) < 100  # the rows of `dvc exp show`
    assert set(space.scores().algo) == {"gcc", "borel"}
    space.run("bash", "-ec", new_algorithm)
    assert set(space.scores().algo) == {"retro-gcc"}
    script = "\n".join(blocks("python", "python")) + "\nprint(truncated, online.returns.shape)"
    assert space.run("python", "-c", script).endswith("True (2, 20)\n")


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    assert blocks("tutorial", "python") == [(ROOT / "lab/pendulum.py").read_text()]
    space = Workspace(tmp_path, collect={"tasks": 12})
    space.set(**YAML(typ="safe").load(*blocks("tutorial", "yaml")) | {"seeds": 2})
    output = space.run("bash", "-ec", *blocks("tutorial", "sh"))
    assert "latent:" in output.partition("Running stage 'report'")[2]
    assert len(space.scores().groupby(["algo", "split"])) == 4 * 3
    assert len(pd.read_csv(tmp_path / "reports/sweep.csv").groupby("rank")) == 4
    page = (ROOT / "docs/tutorial.md").read_text()
    assert all((tmp_path / path).is_file() for path in re.findall(r"`(reports/\S+?)`", page))
    table = (tmp_path / "reports/tables/sets.tex").read_text()
    assert table.index("GCC") < table.index("No adaptation") < table.index("True gravity")


@pytest.mark.slow
def test_the_splits_budgets_and_data_seeds_of_the_manual(tmp_path):
    space = Workspace(tmp_path, ["gcc", "focal", "focal-zero-shot", "focal-shifted"], algo="gcc")
    space.set(collect={"tasks": 12, "validation_tasks": "default"}, split="ood")
    _, budgets, data_seeds = blocks("studies", "sh")
    space.run("bash", "-ec", budgets.strip() + data_seeds.removeprefix("dvc exp run"))
    scores = space.scores()
    assert scores.data_seed.equals(scores.seed) and set(scores.seed) == {0, 1}
    assert set(scores.split) == {"test", "ood-near", "ood-far"}
    assert set(map(tuple, scores[["context", "episodes", "context_size"]].to_numpy())) == {
        *(("online", 2, 20), ("online", 5, 80), ("online", 10, 180)),
        *(("offline", 1, 20), ("zero-shot", 1, 0), ("shifted", 2, 20)),
    }
    assert (tmp_path / "data/minari/omrl/point-robot/expert-seed1-v0").is_dir()


@pytest.mark.slow
def test_the_examples_on_datasets_families_reports_and_extending(tmp_path):
    space = Workspace(tmp_path, ["gcc"])
    space.stage(*STAGES)
    space.env["MINARI_DATASETS_PATH"] = "data/minari"
    script = "\n".join([*blocks("datasets", "python"), *blocks("families", "python")])
    assert space.run("python", "-c", script + "print(dataset.task_count, obs.shape)").endswith(
        "6 (20,)\n"
    )
    assert space.run("bash", "-ec", *blocks("extending", "sh")).count("ok: ") > 12

    (tmp_path / "mine.csv").write_text(*blocks("reports", "csv"))
    shutil.copytree(ROOT / "reports/recorded/quick", tmp_path / "reports/recorded/quick")
    space.run("bash", "-ec", *blocks("reports", "sh"))
    assert "My method" in (tmp_path / "comparison/table.md").read_text()
    assert (tmp_path / "again/index.html").exists()

    importing, sharing = blocks("datasets", "sh")
    with serving() as hub:
        space.env |= hub.environment(tmp_path / "hub")
        space.run("bash", "-ec", sharing.replace("ACCOUNT", "lab").replace("...", TOKEN))
    assert (tmp_path / "data/imported/omrl/point-robot/expert-v0").is_dir()

    space.run("bash", "-ec", "omrl dataset export omrl/point-robot/expert-v0 all --format d4rl")
    (tmp_path / "runs").mkdir()
    right, *_, left = sorted(tmp_path.glob("all/*.hdf5"))
    for name, path in {"left": left, "right": right}.items():
        path.rename(tmp_path / f"runs/{name}.hdf5")
    (tmp_path / "goals.csv").write_text(*blocks("datasets", "csv"))
    space.run("bash", "-ec", importing)
    assert set(space.scores().family) == {"my-robot"}


@pytest.mark.slow
def test_the_other_selections_in_the_manual_are_valid(tmp_path):
    """These take hours or need a cluster, so they are only read."""
    space = Workspace(tmp_path)
    space.set(**merge(space.params(), YAML(typ="safe").load(*blocks("methods", "yaml"))))
    space.set(algos=space.params()["algos"] | {"mine": {"learner": "mine", "rule": "offline"}})
    pages = [ROOT / "README.md", ROOT / "docs/performance.md", ROOT / "docs/results.md"]
    selections = re.findall(r"dvc exp run((?: -S \S+)+)", "".join(p.read_text() for p in pages))
    assert len(selections) > 3
    for selection in selections:
        params = space.params()
        for key, value in re.findall(r"-S \+?(\S+)=([^\s`]+)", selection):
            params = merge(params, reduce(lambda v, k: {k: v}, key.split(".")[::-1], value))
        YAML(typ="safe").dump(params, tmp_path / "selected.yaml")
        assert read(tmp_path / "selected.yaml").runs()
    space.run("python", "-m", "pipeline", "plan")
    space.run("bash", "-nc", *blocks("performance", "bash"))


@pytest.mark.slow
def test_every_benchmark_command_selects_some():
    listing = subprocess.check_output(
        [sys.executable, "-m", "pytest", "tests/benchmarks", "--collect-only", "-q"],
        cwd=ROOT,
        text=True,
    )
    chosen = re.findall(r"ONLY=(\w+)", (ROOT / "docs/performance.md").read_text())
    assert chosen and [word for word in chosen if word not in listing] == []


@pytest.mark.slow
def test_a_machine_that_cannot_draw_is_told_what_to_install(tmp_path):
    space = Workspace(tmp_path, ["blind"], family="cheetah-vel")
    space.env["MUJOCO_GL"] = "nonsense"
    space.stage(*STAGES[:-1])
    output = space.run("omrl", "render", "cheetah-vel", "--algo", "blind", ok=False)
    assert "cannot draw" in output and "Traceback" not in output
    assert "Did you mean 'cheetah-vel'" in space.run("omrl", "render", "cheetah", ok=False)


@pytest.mark.slow
@pytest.mark.needs("osmesa")
def test_a_video_shows_every_episode(tmp_path):
    space = Workspace(tmp_path, ["gcc"], family="cheetah-vel")
    space.stage(*STAGES[:-1])
    space.run("omrl", "render", "Cheetah_Vel", "--every", "100")
    with imageio.get_reader(tmp_path / "cheetah-vel-gcc.mp4") as video:
        assert video.count_frames() == 3 * 2
    assert "must not exist" in space.run("omrl", "render", "cheetah-vel", ok=False)

"""What reruns, and what does not. The tests share one workspace."""

import json

import minari
import pandas as pd
import pytest
from workspaces import Workspace, jobs_run, stages_run

from omrl_core.data import packed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("caching")]
ALGOS = ["gcc", "focal", "retro"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("caching") / "my runs é", ALGOS, seeds=2)
    workspace.first_output = workspace.run("dvc", "repro")
    workspace.first_scores = workspace.contents("reports/scores.csv")
    workspace.first_table = workspace.scores()
    workspace.first_params, workspace.stale = (workspace.path / "params.yaml").read_bytes(), False
    return workspace


@pytest.fixture
def stored(shared):
    """With the first selection in params.yaml and in the store, and any other's outputs."""
    file = shared.path / "params.yaml"
    shared.stale |= file.read_bytes() != shared.first_params
    file.write_bytes(shared.first_params)
    return shared


@pytest.fixture
def space(stored):
    """With the first selection's outputs too. Going back to them must compute nothing."""
    if stored.stale:
        assert jobs_run(stored.run("dvc", "repro")) == {}
        assert stored.contents("reports/scores.csv") == stored.first_scores
        stored.stale = False
    return stored


def test_algorithms_with_one_learner_share_its_training(space):
    computed = jobs_run(space.first_output)
    assert (computed["train"], computed["evaluate"]) == (2 * 2, 3 * 2)


def test_a_run_has_seven_stages_and_ends_with_its_table(space):
    assert len(stages_run(space.first_output)) == 7
    assert "device cpu" in space.first_output and space.first_output.count("Traceback") == 0
    table = space.first_output.partition("Running stage 'report'")[2]
    assert all(algo in table for algo in ALGOS)


def test_a_second_run_only_plans(space):
    output = space.run("dvc", "repro")
    assert stages_run(output) == {"plan"} and "About 0 s" in output


def test_scores_are_the_last_adaptation_episodes_on_the_stored_scale(space):
    scores, episodes = space.scores(), pd.read_csv(space.path / "reports/adaptation.csv")
    split = json.loads((space.path / "data/splits/tasks/point-robot/expert.json").read_text())
    assert len(scores) == len(ALGOS) * 2 * len(split["test"])
    assert set(scores.task) == set(split["test"]) and not set(scores.task) & set(split["train"])
    grouped = episodes.sort_values("episode").groupby(["algo", "seed", "task"])
    scores = scores.set_index(["algo", "seed", "task"]).sort_index()
    assert grouped["return"].last().tolist() == scores["return"].tolist()
    assert grouped.size().tolist() == scores.episodes.tolist()
    dataset = minari.MinariDataset(space.path / "data/minari/omrl/point-robot/expert-v0/data")
    expected = minari.get_normalized_score(dataset, scores["return"].to_numpy())
    assert scores.score.tolist() == pytest.approx(expected, abs=1e-4)
    assert scores.success.isna().all()


def test_dvcs_own_views(space):
    assert "gcc" in space.run("dvc", "metrics", "show")
    plots = space.run("dvc", "plots", "show", "--json")
    assert "Score against adaptation episode" in plots and "gcc" in plots
    assert "task_seed" in space.run("dvc", "exp", "show", "--csv", "--param-deps")


@pytest.mark.parametrize(("file", "edit", "stages", "jobs"), [
    ("omrl_core/report/page.css", "p { margin: 0 }\n", {"plan", "report"}, {}),
    ("omrl_core/compute/loop.py", "# only a comment\n", {"plan"}, {}),
    ("omrl_core/adapt/offline.py", "EDITED = 1\n", {"plan", "evaluate"}, {"evaluate": 4}),
])  # fmt: skip
def test_editing_code_reruns_only_what_imports_it(space, file, edit, stages, jobs):
    space.append(file, edit)
    output = space.run("dvc", "repro")
    assert (stages_run(output), jobs_run(output)) == (stages, jobs)


def test_corrupt_test_data_changes_no_checkpoint_and_no_online_return(space):
    """It is corrupted where it is collected, and a new store makes every later job run again."""
    models, before = space.contents("data/models/focal/**/*"), space.scores().set_index("algo")
    tests = json.loads((space.path / "data/splits/tasks/point-robot/expert.json").read_text())[
        "test"
    ]
    (raw,) = (space.path / "data/raw/point-robot").glob("expert-*")
    dataset = packed.read(raw)
    for name, extra in {"obs": 1, "actions": 0, "rewards": 0}.items():
        corrupt = pd.Series(dataset.task).isin(tests).repeat(dataset.lengths + extra).to_numpy()
        getattr(dataset, name)[corrupt] *= -0.5
    packed.write(dataset, raw)
    space.env["OMRL_STORE"] = str(space.path / ".omrl/other")
    assert len(jobs_run(space.stage("publish", "split", "train", "evaluate"))) == 4
    del space.env["OMRL_STORE"]

    def returns(algo):
        return space.results(algo)["return"].tolist()

    assert space.contents("data/models/focal/**/*") == models
    assert returns("gcc") == before.loc["gcc", "return"].tolist()
    assert returns("focal") != before.loc["focal", "return"].tolist()  # so the corruption arrived
    space.run("dvc", "repro")
    assert space.contents("reports/scores.csv") == space.first_scores


def test_an_evaluation_parameter_reruns_only_its_evaluation(space):
    output = space.run("dvc", "exp", "run", "-S", "algos.gcc.candidates=2")
    assert stages_run(output) == {"plan", "evaluate", "report"}
    assert jobs_run(output) == {"evaluate": 2}


def test_selecting_one_algorithm_trains_nothing_and_reports_it_alone(stored):
    assert jobs_run(stored.run("dvc", "exp", "run", "-S", "algo=GCC")) == {}
    assert set(stored.scores().algo) == {"gcc"}
    assert "retro" not in (stored.path / "reports/table.md").read_text()


def test_a_new_seed_costs_only_itself(stored):
    before = stored.first_table
    stored.set(seeds=3, algo="gcc")
    assert jobs_run(stored.run("dvc", "repro")) == {"train": 1, "evaluate": 1}
    after = stored.scores().query("seed < 2").reset_index(drop=True)
    assert after.equals(before.query("algo == 'gcc'").reset_index(drop=True))


def test_another_split_collects_nothing_and_reports_its_sets_apart(stored):
    stored.set(split={"train": ["0-2"], "validation": [3], "test": [4, 5]}, algo="focal", seeds=1)
    assert jobs_run(stored.run("dvc", "repro")) == {"split": 1, "train": 1, "evaluate": 1}
    found = stored.scores().groupby("split").task.apply(sorted).to_dict()
    assert found == {"test": [4, 5], "validation": [3]}
    model = json.loads(
        (stored.path / "data/models/focal/point-robot/expert/seed0/agent.json").read_text()
    )
    assert model["training"]["task_ids"] == [0, 1, 2]


def test_pruning_keeps_what_the_selection_needs(space):
    before = len(list(space.path.glob(".omrl/jobs/*")))
    space.run("omrl", "store", "--prune")
    assert len(list(space.path.glob(".omrl/jobs/*"))) == 2 + 1 + 1 + 4 + 6 < before
    assert "About 0 s" in space.run("omrl", "plan")


def test_online_evaluation_runs_without_the_test_tasks_data(space):
    (space.path / "data/splits/test/point-robot/expert.safetensors").unlink()
    assert "is missing" in space.stage("evaluate", ok=False)
    space.set(algo="gcc")
    space.stage("plan", "evaluate")

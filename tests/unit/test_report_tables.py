"""What the tables say, checked against the paper and against figures worked out by hand."""

import csv
import io
from importlib.resources import files

import pytest
from made_up_results import read_csv, row, rows_of, write_csv

from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError
from omrl_core.report import build, tracking
from omrl_core.report.results import load
from omrl_core.report.study import Study
from omrl_core.report.table import comma_separated, markdown


class Report:
    def __init__(self, folder, rows):
        self.study = Study(load([write_csv(folder / "mine.csv", rows)]))
        self.tables = {t.name: t for own in build.tables(self.study).values() for t in own}

    def rows(self, name):
        return list(csv.DictReader(io.StringIO(comma_separated(self.tables[name]))))

    def column(self, name, column):
        """A column of a table's CSV form, by the first cell of each row."""
        return {
            next(iter(row.values())): float(row[column]) if row[column] else None
            for row in self.rows(name)
        }


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """A report of the paper's own per-family figures."""
    rows = {}
    for cell in read_csv(files("omrl_core.report.papers") / "published.csv"):
        if cell["family"] != "ml1-average":
            value = {"quality": cell["quality"], "return": cell["mean"]}
            key = cell["family"], cell["quality"], cell["algo"]
            rows.setdefault(key, row(key[0], key[2], score=float(cell["mean"]), **value))
    return Report(tmp_path_factory.mktemp("paper"), list(rows.values()))


def test_the_papers_families_average_to_its_table_1(paper):
    printed = {"gcc": 0.73, "focal-online": 0.53, "macaw-online": 0.18}
    printed |= {"focal": 0.67, "macaw": 0.68, "borel": 0.04}
    ours = paper.column("gcc-table-1", "Mean score")
    assert {algo: round(value, 2) for algo, value in ours.items()} == printed
    assert paper.column("gcc-table-1", "Published") == printed
    assert set(paper.column("gcc-table-1", "Families").values()) == {50}
    assert set(paper.column("gcc-table-1", "Mean score low").values()) == {None}


def test_each_of_the_papers_tables_has_its_rows(paper):
    sizes = {2: 23, 5: 5, 6: 54, 7: 54, 8: 54, 9: 2, 10: 2, 11: 4}
    assert {n: len(paper.rows(f"gcc-table-{n}")) for n in sizes} == sizes
    for number, ours, family, value in (
        (2, "borel", "door-close", 0.37),
        (5, "uncertainty", "point-robot", -19.62),
        (8, "macaw", "cheetah-vel", -292.92),
        (9, "5 episodes", "point-robot-sparse", 4.04),
        (10, "n = 10", "point-robot", -4.94),
        (11, "gcc", "sweep (medium)", 0.59),
    ):
        for column in (ours, f"{ours} (published)"):
            assert paper.column(f"gcc-table-{number}", column)[family] == value
    # The paper prints the default setting differently in its ablations.
    assert paper.column("gcc-table-9", "10 episodes (published)")["point-robot"] == -5.11
    assert paper.column("gcc-table-6", "gcc (published)")["point-robot"] == -5.10


def test_metaworld_splits_by_goal(paper):
    widest = {row["Goal"]: row for row in reversed(paper.rows("metaworld-goals"))}
    sizes = {goal: int(row["Families"]) for goal, row in widest.items()}
    assert sizes == {
        "all": 50,
        "hidden": 23,
        "visible": 24,
        "constant": 3,
        "tuning": 10,
        "untuned": 40,
    }
    assert float(widest["constant"]["gcc"]) == pytest.approx((0.53 + 0.84 + 0.61) / 3)


def test_the_capped_table_limits_each_family_to_1(paper):
    scores = paper.study.runs.query("algo == 'macaw' and quality == 'expert'").set_index("family")
    own = scores.score[list(GOALS)]
    found = float(paper.rows("metaworld-capped")[0]["macaw"])
    assert own.max() > 1 and found == pytest.approx(own.clip(upper=1).mean(), abs=1e-4)


def test_fifty_families_give_few_metrics(paper):
    metrics = tracking.metrics(paper.study)
    assert metrics["families"]["expert"] == 53
    assert sum(len(group) for group in metrics["score"].values()) < 40


def test_a_papers_table_needs_its_data(tmp_path):
    scores = {("reach", "gcc"): [0.5], ("hammer", "gcc"): [0.7], ("reach", "retro"): [0.5]}
    report = Report(tmp_path, rows_of(scores))
    assert [n for n in report.tables if "gcc" in n] == ["gcc-table-1", "gcc-table-2", "gcc-table-6"]
    same_families = report.column("gcc-table-1", "Published, same families")
    assert same_families["gcc"] == pytest.approx((0.85 + 0.84) / 2)
    assert report.column("gcc-table-1", "Mean score")["borel"] is None
    other_split = Report(tmp_path, rows_of(scores, protocol="retro"))
    assert [n for n in other_split.tables if "gcc" in n or "retro" in n] == ["retro-figure-1"]


def test_seeds_are_averaged_over_their_tasks_first(tmp_path):
    rows = [row(task=t, score=0.2, success=t == 0) for t in range(4)]
    report = Report(tmp_path, [*rows, row(seed=1, score=0.8, success=1)])
    assert "| 0.50 [0.20, 0.80] |" in markdown(report.tables["results"])
    assert report.column("success", "gcc") == {"reach": (0.25 + 1) / 2}
    assert "Not every run was scored on the same test tasks in: reach." in report.study.notes


def test_a_missing_cell_shows_and_its_family_leaves_the_average(tmp_path):
    scores = {("reach", "gcc"): [0.2], ("push", "gcc"): [0.4], ("sweep", "gcc"): [9]}
    scores |= {("reach", "mine"): [0.5], ("push", "mine"): [0.7]}
    report = Report(tmp_path, rows_of(scores))
    assert report.column("results", "mine")["sweep"] is None
    assert report.column("results", "gcc")["Mean of 2 families"] == 0.3
    assert report.column("aggregates-expert-data", "Mean") == {"gcc": 0.3, "mine": 0.6}
    assert tracking.metrics(report.study)["score"] == {"expert": {"gcc": 0.3, "mine": 0.6}}
    text = markdown(report.tables["results"])
    assert " – |" in text
    assert "The average over 2 families (expert data) leaves out sweep." in text


def test_an_algorithm_with_few_families_does_not_shrink_the_others_average(tmp_path):
    families = ("reach", "push", "sweep", "hammer")
    scores = {(f, a): [0.1 * i] for i, f in enumerate(families) for a in ("gcc", "focal")}
    report = Report(tmp_path, rows_of(scores | {("hammer", "mine"): [1]}))
    assert report.column("results", "gcc")["Mean of 4 families"] == 0.15
    assert report.column("results", "mine")["Mean of 4 families"] is None
    assert report.column("results", "gcc")["Mean of 1 family"] == 0.3


def test_qualities_are_averaged_apart(tmp_path):
    report = Report(tmp_path, [row(score=1), row(score=0.2, quality="medium")])
    assert tracking.metrics(report.study)["score"] == {"expert": {"gcc": 1}, "medium": {"gcc": 0.2}}


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("preset", "fast", "paper"),
        ("task_seed", 0, 100),
        ("context", "offline", "online"),
        ("episodes", 10, 20),
        ("train_steps", 1000, 2000),
        ("transitions", 1000, 2000),
        ("protocol", "gcc", "retro"),
        ("critic_reward", "dense", "sparse"),
    ],
)
def test_different_conditions_are_never_pooled(tmp_path, column, one, other):
    rows = [row(score=0.2, **{column: one}), row(seed=1, score=0.8, **{column: other})]
    report = Report(tmp_path, rows)
    assert report.column("results", f"gcc [{column}={one}]") == {"reach": 0.2}
    assert report.column("results", f"gcc [{column}={other}]") == {"reach": 0.8}
    assert f"The results differ in {column}." in report.study.notes[0]


@pytest.mark.parametrize("change", [{"preset": "paper"}, {"task_seed": 1}, {"context": "offline"}])
def test_nor_are_they_pooled_across_families(tmp_path, change):
    report = Report(tmp_path, [row("reach"), row("push", **change)])
    assert len(report.study.series) == 2
    assert "Mean of 2 families" not in markdown(report.tables["results"])


def test_budgets_may_differ_between_families_and_algorithms_and_are_stated(tmp_path):
    offline = {"algo": "focal", "context": "offline", "episodes": 1}
    rows = [row("reach"), row("point-robot", episodes=20), row("reach", **offline)]
    report = Report(tmp_path, [*rows, row("point-robot", **offline)])
    text = markdown(report.tables["results"])
    assert report.study.series == ["gcc", "focal"]
    assert "Context: online, 10–20 episodes for gcc; offline for focal." in text
    assert "Families within an average differ in: episodes" in text


def test_a_rule_that_stops_early_is_one_algorithm(tmp_path):
    report = Report(tmp_path, [row(episodes=3, score=0.2), row(task=1, episodes=7, score=0.4)])
    assert report.column("results", "gcc") == {"reach": 0.3}
    assert report.rows("settings")[0]["Episodes"] == "7"
    assert "more episodes in some test tasks" in report.study.notes[0]


def test_controls_stand_beside_each_method(tmp_path):
    levels = {"gcc": 0.8, "blind": 0.2, "oracle": 1.0}
    report = Report(tmp_path, rows_of({("reach", algo): [x] for algo, x in levels.items()}))
    assert report.column("controls", "Gap closed") == {"gcc": 0.75}
    assert list(report.column("gcc-table-1", "Mean score"))[:3] == list(levels)


def test_improvement_is_of_the_row_over_the_column(tmp_path):
    scores = {("reach", "a"): [1, 3], ("reach", "b"): [0, 2]}
    report = Report(tmp_path, rows_of(scores | {("push", "a"): [5, 5], ("push", "b"): [5, 5]}))
    assert report.column("improvement-expert-data", "b") == {"a": (0.75 + 0.5) / 2, "b": None}
    assert report.column("improvement-expert-data", "a")["b"] == 0.375


def test_scores_in_per_cent_are_pointed_out(tmp_path):
    notes = Report(tmp_path, [row(score=4.2), row(algo="mine", score=85)]).study.notes
    assert notes[0].endswith("may not be normalised: mine.")


@pytest.mark.parametrize("column", ["seed", "algo", "family"])
def test_oversized_selections_are_refused(tmp_path, column):
    with pytest.raises(OmrlError, match=r"hold 501 .* a report takes"):
        Report(tmp_path, [row(**{column: number}) for number in range(501)])


def test_a_dataset_without_reference_returns_shows_its_returns(tmp_path):
    report = Report(tmp_path, [row("lab-data") | {"score": "", "return": 12.5}])
    assert report.column("results", "gcc") == {"lab-data": 12.5}
    assert tracking.metrics(report.study) == {"return": {"lab-data": {"gcc": 12.5}}}


def test_retro_s_gains_are_paired_by_seed(tmp_path):
    scores = {("reach", "retro"): [0.5, 0.7, 0.9, 5.0], ("reach", "classifier"): [0.4, 0.5, 0.6]}
    costs = [
        row(algo=algo, seed=seed) | {"learner": algo, "seconds": seconds, "device": "cpu"}
        for algo, seconds in (("retro", 30), ("classifier", 40))
        for seed in range(3)
    ]
    unwanted = ("task", "context", "episodes")
    write_csv(tmp_path / "costs.csv", [{k: c[k] for k in c if k not in unwanted} for c in costs])
    (claim,) = Report(tmp_path, rows_of(scores)).rows("retro-claims")
    half_width = 4.3027 * 10 / 3**0.5  # the gains are 10, 20 and 30; t(2) from a printed table
    wanted = {"Seeds": 3, "Gain in return": 20, "Gain in return low": 20 - half_width}
    wanted |= {"Gain, % of rival's": 40, "Gain, % of rival's high": 40 + 2 * half_width}
    wanted |= {"Probability of improvement": 7.5 / 9, "Training time saved, %": 25}
    assert {key: float(claim[key]) for key in wanted} == pytest.approx(wanted, abs=1e-3)


def test_retro_s_mean_gain_weighs_families_equally(tmp_path):
    scores = {("reach", "retro"): [0.6, 0.5], ("reach", "blind"): [0.5, 0.5]}  # +20% and 0%
    scores |= {("push", "retro"): [0.1, 0.3], ("push", "blind"): [0.2, 0.2]}  # -50% and +50%
    report = Report(tmp_path, rows_of(scores))
    *_, mean = report.rows("retro-over-blind")
    wanted = {"Gain, % of rival's": 5, "Gain, % of rival's high": 5 + 12.7062 * 20}
    wanted |= {"Probability of improvement": (0.75 + 0.5) / 2}
    assert mean["Family"] == "Mean of 2 families (expert)"
    assert {key: float(mean[key]) for key in wanted} == pytest.approx(wanted, abs=1e-2)


@pytest.mark.parametrize("condition", [{"task_seed": 100}, {"preset": "paper"}])
def test_retro_is_not_paired_with_a_rival_under_other_conditions(tmp_path, condition):
    rows = [row(algo="retro"), row(algo="focal"), row(algo="classifier") | condition]
    rivals = [claim["Rival"] for claim in Report(tmp_path, rows).rows("retro-claims")]
    assert [rival.split()[0] for rival in rivals] == ["focal"]

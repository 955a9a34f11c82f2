"""What the tables say, checked against the paper and against figures worked out by hand."""

import csv
import io
from importlib.resources import files

import pytest
from made_up_results import read_csv, row, rows_of, write_csv

from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError
from omrl_core.report import build, limits, options, terminal, tracking
from omrl_core.report.results import load
from omrl_core.report.study import Study
from omrl_core.report.table import comma_separated, markdown


class Report:
    def __init__(self, folder, rows, **shown):
        self.study = Study(load([write_csv(folder / "mine.csv", rows)]), options.parse(shown))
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
    assert "over 50 families" in paper.tables["gcc-table-1"].title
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
    assert "| 0.50 [-3.31, 4.31] |" in markdown(report.tables["results"])
    assert report.column("success", "gcc") == {"reach": (0.25 + 1) / 2}
    assert "Not every run was scored on the same test tasks in: reach." in report.study.notes


def test_a_missing_cell_shows_and_its_family_leaves_the_average(tmp_path):
    scores = {("reach", "gcc"): [0.2], ("push", "gcc"): [0.4], ("sweep", "gcc"): [9]}
    scores |= {("reach", "mine"): [0.5], ("push", "mine"): [0.7]}
    report = Report(tmp_path, rows_of(scores))
    assert report.column("results", "mine")["sweep"] is None
    assert report.column("results", "gcc")["Capped mean of 2 families"] == 0.3
    assert report.column("aggregates-expert-data", "Mean") == {"gcc": 0.3, "mine": 0.6}
    assert tracking.metrics(report.study)["score"] == {"expert": {"gcc": 0.3, "mine": 0.6}}
    text = markdown(report.tables["results"])
    assert " – |" in text
    assert "The average over 2 families (expert data) leaves out sweep." in text


def test_an_algorithm_with_few_families_does_not_shrink_the_others_average(tmp_path):
    families = ("reach", "push", "sweep", "hammer")
    scores = {(f, a): [0.1 * i] for i, f in enumerate(families) for a in ("gcc", "focal")}
    report = Report(tmp_path, rows_of(scores | {("hammer", "mine"): [1]}))
    assert report.column("results", "gcc")["Capped mean of 4 families"] == 0.15
    assert report.column("results", "mine")["Capped mean of 4 families"] is None
    assert report.column("results", "gcc")["Mean of 1 family"] == 0.3


def test_a_weak_expert_does_not_reorder_the_headline(tmp_path):
    scores = {("reach", "gcc"): [0.9], ("push", "gcc"): [0.8], ("button-press", "gcc"): [6.5]}
    scores |= {
        ("reach", "focal"): [0.5],
        ("push", "focal"): [0.3],
        ("button-press", "focal"): [8.2],
    }
    report = Report(tmp_path, rows_of(scores))
    assert tracking.metrics(report.study)["score"]["expert"] == {"gcc": 0.9, "focal": 0.6}
    assert report.column("results", "gcc")["Capped mean of 3 families"] == 0.9
    assert report.column("gcc-table-1", "Capped mean")["focal"] == 0.6
    assert report.column("gcc-table-1", "Mean score")["focal"] == 3


def test_table_1_has_one_row_for_each_algorithm(tmp_path):
    scores = {
        (f, a): [x]
        for f, x in (
            ("reach", 0.2),
            ("push", 0.4),
            ("hammer", 0.9),
            ("sweep", 0.5),
            ("soccer", 0.5),
        )
        for a in ("gcc", "focal")
    }
    report = Report(
        tmp_path, rows_of(scores | {("reach", "oracle"): [1], ("push", "oracle"): [0.8]})
    )
    names = [own["Algorithm"] for own in report.rows("gcc-table-1")]
    assert len(names) == len(set(names)) == 7
    assert report.column("gcc-table-1", "Mean score")["gcc"] == 0.5
    narrower = report.column("gcc-table-1", "Mean score (2 families)")
    assert (narrower["gcc"], narrower["oracle"]) == (0.3, 0.9)


def test_sets_of_tasks_are_kept_apart_and_shown_side_by_side(tmp_path):
    levels = {"": 0.9, "OOD near": 0.6, "ood_far": 0.1, "validation": 0.7}
    rows = [row(task=n, score=x, split=split) for n, (split, x) in enumerate(levels.items())]
    report = Report(tmp_path, rows)
    (found,) = report.rows("sets")
    assert [found[n] for n in ("In range", "OOD near", "OOD far", "Validation")] == list(
        map(str, levels.values())
    )
    assert report.column("results", "gcc") == {"reach": 0.9}
    assert report.column("results-ood-far", "gcc") == {"reach": 0.1}
    metrics = tracking.metrics(report.study)["score"]
    assert (metrics["expert"], metrics["expert-ood-far"]) == ({"gcc": 0.9}, {"gcc": 0.1})
    assert terminal.headline(report.study).split()[-4:] == ["0.90", "0.60", "0.10", "0.70"]
    assert not [name for name in report.tables if name.startswith("gcc")]  # other test tasks


def test_an_algorithm_scored_on_one_set_alone_has_its_row(tmp_path):
    rows = Report(tmp_path, [row(), row(algo="mine", score=0.3, split="ood-far")]).rows("sets")
    assert [(own["In range"], own["OOD far"]) for own in rows] == [("0.5", ""), ("", "0.3")]


def test_budgets_and_contexts_stand_side_by_side_with_their_sizes(tmp_path):
    given = [("gcc", "online", n, 20 * (n - 1)) for n in (10, 2, 5)]
    given += [("focal", "offline", 1, 20), ("macaw", "offline", 1, 256), ("z", "zero-shot", 1, 0)]
    rows = [
        row(algo=algo, context=context, episodes=episodes, context_size=size, score=size / 1000)
        for algo, context, episodes, size in given
    ]
    report = Report(tmp_path, rows)
    assert [list(own.values())[:5] for own in report.rows("algorithms")] == [
        ["gcc [episodes=2]", "online", "2", "20", "0.02"],
        ["gcc [episodes=5]", "online", "5", "80", "0.08"],
        ["gcc [episodes=10]", "online", "10", "180", "0.18"],
        ["focal", "offline", "1", "20", "0.02"],
        ["macaw", "offline", "1", "256", "0.256"],
        ["z", "zero-shot", "1", "0", "0"],
    ]
    assert "offline, 256 transitions for macaw" in markdown(report.tables["results"])


def test_a_context_s_size_parts_runs_only_where_it_was_chosen(tmp_path):
    sizes = {0: 20, 1: 256}
    online = [row(seed=seed, context_size=size) for seed, size in sizes.items()]
    assert Report(tmp_path, online).study.series == ["gcc"]
    offline = [own | {"context": "offline"} for own in online]
    assert Report(tmp_path, offline).study.series == [f"gcc [context_size={n}]" for n in (20, 256)]
    fallen = offline[0] | {"task": 1, "context_size": 17}  # a trajectory's length is chance
    assert Report(tmp_path, [*offline, fallen]).study.series == ["gcc"]


def test_each_seed_s_own_dataset_may_differ_in_size_by_chance(tmp_path):
    def series(*sizes):
        rows = [row(seed=k % 2, data_seed=k % 2, transitions=n) for k, n in enumerate(sizes)]
        return Report(tmp_path, rows).study.series

    assert series(8700, 9100) == ["gcc"]
    assert series(8700, 8700, 9100, 9100) == [f"gcc [transitions={n}]" for n in (8700, 9100)]
    assert series(900, 9100) == [f"gcc [transitions={n}]" for n in (900, 9100)]


def test_a_dataset_for_each_seed_is_one_condition(tmp_path):
    each = [row(seed=k, data_seed=k, score=x) for k, x in enumerate((0.2, 0.5, 0.8))]
    report = Report(tmp_path, [*each, row(algo="focal")])
    assert report.study.series == ["gcc", "focal"]
    assert report.column("results", "gcc low")["reach"] == pytest.approx(
        0.5 - 4.3027 * 0.3 / 3**0.5, abs=1e-4
    )
    assert report.rows("settings")[0]["Data seed"] == "each"

    fixed = [row(seed=1, data_seed=0, score=0.4), row(seed=0, data_seed=7, score=0.9)]
    report = Report(tmp_path, each + fixed)  # seed 0 on dataset 0 belongs to two of them
    means = {n: report.column("results", f"gcc [data_seed={n}]")["reach"] for n in ("each", 0, 7)}
    assert means == {"each": 0.5, 0: 0.3, 7: 0.9}


def test_a_score_that_some_seeds_lack_is_not_averaged(tmp_path):
    rows = [row(), row(seed=1, data_seed=1) | {"score": "", "return": 10}]
    (found,) = Report(tmp_path, rows).rows("results")
    assert (found["Metric"], found["gcc"]) == ("return", "30")


@pytest.mark.parametrize("seen", [row("cheetah-dir"), row("mine", seen=1)])
def test_tasks_seen_in_training_are_never_called_held_out(tmp_path, seen):
    assert "held-out" in build.summary(Report(tmp_path, [row()]).study)
    report = Report(tmp_path, [row(), seen])
    texts = [*map(markdown, report.tables.values()), terminal.headline(report.study)]
    assert not [text for text in texts if "held" in text]
    assert f"also training tasks in: {seen['family']}" in texts[0] + texts[-1]


def test_pooled_families_lead_with_success_and_show_each_test_family(tmp_path):
    won = [("door-close", 1), ("door-close", 1), ("shelf-place", 0), ("shelf-place", 1)]
    rows = [row("ml10", task=n, task_family=f, success=x) for n, (f, x) in enumerate(won)]
    report = Report(tmp_path, rows)
    assert report.column("results", "gcc") == {"ml10": 0.75}
    assert tracking.metrics(report.study)["success"] == {"ml10": {"gcc": 0.75}}
    assert report.column("families-ml10", "gcc") == {
        "door-close": 1,
        "shelf-place": 0.5,
        "Mean of 2 families": 0.75,
    }


def test_algorithms_are_chosen_ordered_and_named(tmp_path):
    levels = {"gcc": 0.8, "focal": 0.6, "macaw": 0.5, "blind": 0.2, "oracle": 1.0}
    rows = rows_of({("reach", algo): [x] for algo, x in levels.items()})
    names = {"GCC": "Ours", "blind": "No adaptation", "reach": "Reach"}
    report = Report(tmp_path, rows, algos="Blind+oracle+gcc", names=names)
    assert report.study.series == ["No adaptation", "oracle", "Ours"]
    assert report.column("results", "Ours") == {"Reach": 0.8}
    assert report.column("controls", "Gap closed") == {"Ours": 0.75}
    assert report.column("gcc-table-1", "Published, same families")["Ours"] == 0.85
    assert list(tracking.metrics(report.study)["score"]["expert"]) == ["blind", "oracle", "gcc"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"name": {}}, "Did you mean 'names'"),
        ({"algos": "gc"}, "report.algos: 'gc' is not known. Did you mean 'gcc'"),
        ({"algos": 3}, "must list algorithms"),
        ({"names": ["GCC"]}, "must give each its display name"),
        ({"names": {"gcc": 5}}, "Put it in quotes"),
        ({"names": {"gcc": "focal"}}, "would both be shown as 'focal'"),
        ("gcc", "must hold the keys"),
    ],
)
def test_bad_options_are_refused_by_their_cause(section, message):
    with pytest.raises(OmrlError, match=message):
        options.parse(section).check(["gcc", "focal"], ["reach"])


def test_a_plan_can_refuse_the_names_that_a_score_file_would_merge():
    limits.check_names(["gcc", "gcc-v2", "gcc"])
    for names in (["Mine", "mine"], ["gcc", "gcc."], ["a\nb"], ["x" * 201]):
        with pytest.raises(OmrlError, match="in a report"):
            limits.check_names(names)


def test_notes_explain_only_what_a_table_shows(tmp_path):
    text = markdown(Report(tmp_path, [row()]).tables["results"])
    assert not [word for word in ("Brackets", "Bold", "dash", "capped") if word in text]
    text = markdown(
        Report(tmp_path, [row(), row(seed=1, score=1), row(algo="a")]).tables["results"]
    )
    assert "Brackets" in text and "Bold" in text


def test_qualities_are_averaged_apart(tmp_path):
    report = Report(tmp_path, [row(score=1), row(score=0.2, quality="medium")])
    assert tracking.metrics(report.study)["score"] == {"expert": {"gcc": 1}, "medium": {"gcc": 0.2}}


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("preset", "fast", "paper"),
        ("task_seed", 0, 100),
        ("context", "offline", "online"),
        ("context", "shifted", "shifted-closed-loop"),
        ("episodes", 10, 20),
        ("train_steps", 1000, 2000),
        ("transitions", 1000, 2000),
        ("protocol", "gcc", "retro"),
        ("critic_reward", "dense", "sparse"),
        ("collector", "sac", "shared-sac"),
        ("data_preset", "fast", "paper"),
        ("data_seed", 0, 3),
    ],
)
def test_different_conditions_are_never_pooled(tmp_path, column, one, other):
    rows = [row(score=0.2, **{column: one}), row(seed=1, score=0.8, **{column: other})]
    report = Report(tmp_path, rows)
    assert report.column("results", f"gcc [{column}={one}]") == {"reach": 0.2}
    assert report.column("results", f"gcc [{column}={other}]") == {"reach": 0.8}
    assert f"The results differ in {column}." in report.study.notes[0]


def test_a_report_says_which_runs_trained_on_another_presets_data(tmp_path):
    rows = [row(preset="paper", data_preset="fast"), row(algo="focal", preset="paper")]
    report = Report(tmp_path, rows)
    assert set(report.study.series) == {"gcc [data_preset=fast]", "focal [data_preset=paper]"}
    assert "Runs with preset=paper trained on data of preset=fast in: reach." in report.study.notes
    assert "Data preset" in markdown(report.tables["settings"])


@pytest.mark.parametrize("change", [{"preset": "paper"}, {"task_seed": 1}, {"context": "offline"}])
def test_nor_are_they_pooled_across_families(tmp_path, change):
    report = Report(tmp_path, [row("reach"), row("push", **change)])
    assert len(report.study.series) == 2
    assert "of 2 families" not in markdown(report.tables["results"])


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


@pytest.mark.parametrize(("column", "count"), [("seed", 1001), ("algo", 201), ("family", 501)])
def test_oversized_selections_are_refused(tmp_path, column, count):
    with pytest.raises(OmrlError, match=rf"hold {count:,} .* a report takes"):
        Report(tmp_path, [row(**{column: number}) for number in range(count)])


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
    wanted |= {
        "Gain, % of rival's": 40,
        "Gain, % of rival's high": 40 + 2 * 0.6 * half_width,
    }  # less 40% of the rival's
    wanted |= {"Probability of improvement": 7.5 / 9, "Training time saved, %": 25}
    assert {key: float(claim[key]) for key in wanted} == pytest.approx(wanted, abs=1e-3)


def test_a_rival_that_returns_about_zero_gives_no_percentage(tmp_path):
    scores = {("reach", "retro"): [0.6, 0.5], ("reach", "blind"): [0.11, -0.1]}
    (claim,) = Report(tmp_path, rows_of(scores)).rows("retro-over-blind")
    assert float(claim["Gain in return"]) == pytest.approx(54.5)
    assert not claim.get("Gain, % of rival's")


@pytest.mark.parametrize("own_data", [False, True])
def test_retro_s_mean_gain_weighs_families_equally(tmp_path, own_data):
    scores = {("reach", "retro"): [0.6, 0.5], ("reach", "blind"): [0.5, 0.5]}  # +20% and 0%
    scores |= {("push", "retro"): [0.1, 0.3], ("push", "blind"): [0.2, 0.2]}  # -50% and +50%
    rows = [one | {"collector": "scripted", "data_seed": 0} for one in rows_of(scores)]
    for one in rows:
        if own_data and one["family"] == "push":
            one |= {"collector": "sac", "data_seed": one["seed"]}
    *_, mean = Report(tmp_path, rows).rows("retro-over-blind")
    wanted = {"Gain, % of rival's": 5, "Gain, % of rival's high": 5 + 12.7062 * 20}
    wanted |= {"Probability of improvement": (0.75 + 0.5) / 2}
    assert mean["Family"] == "Mean of 2 families (expert)"
    assert {key: float(mean[key]) for key in wanted} == pytest.approx(wanted, abs=1e-2)


@pytest.mark.parametrize("condition", [{"task_seed": 100}, {"preset": "paper"}])
def test_retro_is_not_paired_with_a_rival_under_other_conditions(tmp_path, condition):
    rows = [row(algo="retro"), row(algo="focal"), row(algo="classifier") | condition]
    rivals = [claim["Rival"] for claim in Report(tmp_path, rows).rows("retro-claims")]
    assert [rival.split()[0] for rival in rivals] == ["focal"]

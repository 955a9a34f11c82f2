"""`omrl record`, the records that ship, and the manual's figures from them."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from made_up_results import omrl, row, write_csv

from omrl_core.errors import OmrlError
from omrl_core.report import outputs
from omrl_core.report.build import summary
from omrl_core.report.formats import KEY, SIDE_FILES, typed
from omrl_core.report.metaworld_tables import TUNING
from omrl_core.report.results import Results, load
from omrl_core.report.study import Study

ROOT = Path(__file__).parents[2]
RECORDS = sorted(ROOT.glob("reports/recorded/*"))
PARAMS = {"algos": {"gcc": {"learner": "focal", "rule": "gcc"}}, "learners": {"focal": {}}}


@pytest.fixture(autouse=True)
def _in_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def finish_run(rows, params=PARAMS):
    """Leave in reports/ what the report stage would."""
    scores = load([write_csv(Path("made-up.csv"), rows)]).scores
    costs = scores[[*KEY, "data_seed"]].assign(learner="focal", seconds=5, device="cpu")
    found = {"costs": costs.drop_duplicates()}
    sides = {k: typed(found.get(k, pd.DataFrame()), v.columns) for k, v in SIDE_FILES.items()}
    results = Results.of(scores, sides)
    results.records.append({"suite": "mine", "params": params})
    results.save(Path("reports"))
    outputs.write_manifest(Path("reports"))


def recorded():
    study = Study(load([Path("reports/recorded/mine/scores.csv")]))
    return {name: study.sample(study.cells[0], name).tolist() for name in study.series}


def test_there_must_be_a_run_to_record(tmp_path):
    with pytest.raises(OmrlError, match="dvc repro"):
        omrl("record")
    assert not list(tmp_path.iterdir())


def test_a_record_grows_run_by_run_and_a_repeat_replaces_its_run():
    for rows in ([row(score=0.1)], [row(algo="focal"), row(seed=1, score=0.3)], [row(score=0.2)]):
        finish_run(rows)
        omrl("record", "--add")
    assert recorded() == {"gcc": [0.2, 0.3], "focal": [0.5]}
    costs = pd.read_csv("reports/recorded/mine/details/costs.csv")
    assert sorted(costs.seed) == [0, 1]  # one training serves both algorithms


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("train_steps", 100, 200),
        ("transitions", 100, 200),
        ("episodes", 5, 10),
        ("collector", "sac", "scripted"),
        ("data_preset", "fast", "paper"),
        ("data_seed", 0, 3),
        ("context_size", 20, 256),
    ],
)
def test_adding_keeps_runs_that_differ_in_any_fact(column, one, other):
    for value, score in ((one, 0.2), (other, 0.8)):
        finish_run([row(score=score, protocol="gcc", context="offline", **{column: value})])
        omrl("record", "--add")
    assert recorded() == {f"gcc [{column}={one}]": [0.2], f"gcc [{column}={other}]": [0.8]}


def test_a_run_that_names_no_data_preset_had_its_own():
    finish_run([row(score=0.2, protocol="gcc")])
    omrl("record")
    for preset, score in (("fast", 0.3), ("paper", 0.8)):
        rows = [row(score=score, protocol="gcc", data_preset=preset)]
        finish_run(rows, PARAMS | {"collect": {"preset": preset}})
        omrl("record", "--add")
    assert recorded() == {"gcc [data_preset=fast]": [0.3], "gcc [data_preset=paper]": [0.8]}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"learners": {"focal": {"lr": 0.1}}}, "focal.lr"),
        ({"split": "ood"}, "split"),
        ({"split": "default", "suites": {"mine": {"split": "ood"}}}, "split"),
    ],
)
def test_adding_neither_replaces_nor_pools_runs_with_other_parameters(change, named, seed):
    finish_run([row(score=0.2)])
    omrl("record")
    finish_run([row(seed=seed, score=0.8)], PARAMS | change)
    with pytest.raises(OmrlError, match=rf"{named}.*--label"):
        omrl("record", "--add")
    assert recorded() == {"gcc": [0.2]}
    omrl("record", "--add", "--label", "tuned")
    assert recorded() == {"gcc [no label]": [0.2], "gcc [tuned]": [0.8]}


@pytest.mark.parametrize("name", ["scores.csv", "details/run.json", "details/costs.csv"])
def test_files_of_two_runs_are_never_recorded_as_one(name):
    finish_run([row(score=0.2)])
    earlier = Path("reports", name).read_bytes()
    finish_run([row(score=0.8), row(seed=1)])
    Path("reports", name).write_bytes(earlier)  # as `git checkout` without `dvc checkout` does
    with pytest.raises(OmrlError, match=rf"{name} is edited, or from another run"):
        omrl("record")
    assert not Path("reports/recorded").exists()


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.name)
def test_a_recorded_table_follows_from_its_scores(record):
    results = load([record / "scores.csv"])
    assert summary(Study(results)) == (record / "table.md").read_text(encoding="utf-8")
    assert "scores_checksum" in json.loads((record / "details/run.json").read_text())
    scores = results.scores
    assert set(scores["critic_reward"][scores["algo"].str.startswith("gcc-plus")]) <= {""}


def table_in(page, start):
    """The rows of the table that starts so, as lists of plain cells."""
    text = (ROOT / page).read_text(encoding="utf-8")
    table = text[text.index(start) :].partition("\n\n")[0]
    header, _, *rows = table.translate(str.maketrans("−", "-", "`, *%")).split()
    return [line.split("|")[1:-1] for line in (header, *rows)]


def scores_of(record):
    return pd.read_csv(ROOT / f"reports/recorded/{record}/scores.csv")


def test_the_manual_gives_the_recorded_returns_of_gccs_suite():
    means = scores_of("gcc").groupby(["algo", "family"])["return"].mean()
    header, *rows, _ = table_in("docs/results.md", "| Algorithm | Context | Point-Robot |")
    shown = {
        (algo, family.lower()): float(cell.partition("[")[0])
        for algo, _, *cells in rows
        for family, cell in zip(header[2:], cells, strict=True)
        if cell
    }
    assert shown == {key: round(m, 1 if "cheetah-vel" in key else 2) for key, m in means.items()}


def test_the_manual_gives_the_recorded_returns_at_the_authors_size():
    means = scores_of("gcc-paper").groupby("algo")["return"].mean().round(2)
    header, here, _ = table_in("docs/results.md", "| | `focal` | `gcc` |")
    assert dict(zip(header[1:], map(float, here[1:]), strict=True)) == means.to_dict()


def test_the_manual_gives_the_recorded_returns_of_longer_training():
    scores = pd.concat(map(scores_of, ("frontier", "longer")))
    _, *rows = table_in("docs/results.md", "| Algorithm | Point, medium, 1x")
    for algo, *cells in rows:
        own = scores[scores.algo == algo]
        point, ant = (
            own.query(cell).groupby("train_steps")["return"].mean()
            for cell in ("quality == 'medium'", "family == 'ant-dir-pearl'")
        )
        assert list(map(float, cells)) == [*point.round(2), *ant.round()], algo
        assert list(point.index / point.index[0]) == [1, 4, 16]
        assert list(ant.index / ant.index[0]) == [1, 4, 16]


def test_the_manual_gives_the_recorded_scores_of_meta_world():
    scores = scores_of("ml1-hidden")
    _, *rows, _ = table_in("docs/results.md", "| Algorithm | Context (transitions) |")
    assert {row[0] for row in rows} == set(scores.algo)
    for algo, _, *cells in rows:
        own = scores[scores.algo == algo]
        means = own.groupby("family").score.mean()
        capped, tuned = means.clip(upper=1), means.index.isin(TUNING)
        wanted = [f"{part.mean():.2f}" for part in (capped, capped[tuned], capped[~tuned], means)]
        wanted.insert(3, f"{100 * own.success.mean():.0f}")
        assert [cell.partition("[")[0] for cell in cells] == wanted, algo


def test_the_manual_gives_the_recorded_returns_of_retros_suites():
    scores = pd.concat(map(scores_of, ("retro", "retro-ablations")))
    means = scores.groupby(["algo", "family"])["return"].mean()
    header, *rows = table_in("docs/results.md", "| Algorithm | `point-robot-short`")
    shown = {}
    for algo, *cells in rows:
        for family, cell in zip(header[1:], cells, strict=True):
            figures = re.findall(r"[-\d.]+", cell)
            for name, figure in zip((algo, f"{algo}-shifted"), figures, strict=False):
                shown[name, family] = float(figure)
    assert shown == {key: round(mean, 2 if abs(mean) < 10 else 0) for key, mean in means.items()}


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_leaderboards_give_the_recorded_means(page):
    usual, ood = scores_of("frontier"), scores_of("frontier-ood")
    columns = [
        *(
            usual.query(f"family == 'point-robot' and quality == '{q}'")
            for q in ("medium", "random")
        ),
        usual.query("family == 'ant-dir-pearl'"),
        ood.query("split == 'ood-near'"),
        *(
            usual.query(f"family == '{f}'")
            for f in ("humanoid-dir-pearl", "walker-param", "ml10", "ml45")
        ),
    ]
    _, *rows = table_in(page, "| Algorithm | Context | Point, medium")
    for algo, _, *cells in rows:
        for scores, cell in zip(columns, cells, strict=True):
            own = scores[scores.algo == algo]
            mean = (100 * own.success).fillna(own["return"]).mean()
            assert cell == (f"{mean:.{2 * ('.' in cell)}f}" if len(own) else ""), algo

"""Score files, as the pipeline, spreadsheets and people write them."""

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import CONTRACT, read_csv, row, write_csv

from omrl_core.errors import OmrlError
from omrl_core.report import csv_files
from omrl_core.report.curves import Curves
from omrl_core.report.results import load
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Cell, Study

STORED = Path(__file__).parents[1] / "stored/scores-1"
CURRENT = STORED.with_name("scores-2")
CLEAN = f"""{CONTRACT}
pick-place,expert,focal-online,fast,0,0,1,online,10,2345.5,0.625,1
pick-place,expert,focal-online,fast,0,1,1,online,10,-1.25,0.001,0
"""
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def scores_of(text, folder):
    (folder / "mine.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load([folder / "mine.csv"]).scores.reset_index(drop=True)


def test_format_1_opens():
    study = Study(load([STORED / "scores.csv"]))
    sparse = Cell("point-robot-sparse", "expert")
    assert study.estimate(sparse, "gcc", "return").value == 9
    assert study.estimate(Cell("reach", "expert"), "focal", "success") == Estimate(0.5)
    curve = Curves(study.side("adaptation"), "episode").mean([sparse], "gcc", "return")
    assert list(curve.band.value) == [1.5, 9]
    assert study.notes[0].startswith("These figures are made up")
    assert "In point-robot-sparse the critic was trained on dense rewards" in study.notes[1]


def test_format_1_has_the_defaults_of_the_newer_columns(tmp_path):
    load([STORED / "scores.csv"]).save(tmp_path)
    for name in ("scores.csv", "adaptation.csv"):
        for old, new in zip(read_csv(STORED / name), read_csv(tmp_path / name), strict=True):
            assert old | {"format": "2"} == {"format": "2"} | {key: new[key] for key in old}
            assert (new["split"], new["data_seed"]) == ("test", "0")


def test_format_2_opens_and_is_written_as_it_is_stored(tmp_path):
    results = load([CURRENT / "scores.csv"])
    study, cell = Study(results), Cell("point-robot", "expert")
    assert study.series == ["gcc [episodes=2]", "gcc [episodes=3]"]
    assert study.sets["ood-far"].estimate(cell, "gcc [episodes=3]", "return").value == -13.5
    assert study.values("data_seed", [cell], study.series) == ["each"] * 4
    results.save(tmp_path)
    for name in ("scores.csv", "adaptation.csv", "details/run.json"):
        assert (tmp_path / name).read_text() == (CURRENT / name).read_text()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("scores.csv", "\n2,", "\n3,"), ("details/run.json", '"format": 2', '"format": 3')],
)
def test_a_newer_format_is_refused(tmp_path, name, old, new):
    shutil.copytree(CURRENT, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text((CURRENT / name).read_text().replace(old, new))
    with pytest.raises(OmrlError, match=r"format version 3.*Upgrade"):
        load([tmp_path / "scores.csv"])


def test_another_runs_record_and_side_files_are_not_used(tmp_path):
    shutil.copytree(CURRENT, tmp_path, dirs_exist_ok=True)
    stored = (CURRENT / "scores.csv").read_text()
    (tmp_path / "scores.csv").write_text(stored.replace(",", ";").replace(".", ","))
    assert load([tmp_path / "scores.csv"]).records[0]["suite"] == "smoke"
    (tmp_path / "scores.csv").write_text(stored.replace("-13.0", "-3.0"))
    results = load([tmp_path / "scores.csv"])
    assert (results.records, len(results.sides["adaptation"])) == ([], 0)
    assert "other scores than the run.json" in results.warnings[0]


SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("2345", "2.345"),
    "thousands commas": CLEAN.replace("2345.5", '"2,345.5"'),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "upper case": CLEAN.upper(),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,,,,,,\n"),
    "title and sep line": "sep=;\nMy results;;\n\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , ").replace("task_seed", "Task Seed"),
    "other spellings": CLEAN.replace("pick-place", "Pick_Place-v2").replace("l-o", "l_o"),
    "truth values": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n"),
    "other number forms": CLEAN.replace(",10,", ",10.0,").replace("0.001", "1E-03"),
    "typeset minus": CLEAN.replace("-1.25", "−1.25"),
    "index and extra columns": "".join(f"x,{line},y,\n" for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path, text):
    found = scores_of(text, tmp_path)
    assert found.equals(scores_of(CLEAN, tmp_path))
    assert list(found["return"]) == [2345.5, -1.25]


BAD = {
    "no column 'task_seed'": CLEAN.replace("task_seed", "draw"),
    "no column 'family'": "",
    "two columns named 'score'": CLEAN.replace("success", "Score"),
    "not UTF-8": CLEAN.encode("utf-16"),
    "line 2 has 14 cells": CLEAN.replace(".", ","),
    "line 4: quality is ''": CLEAN + "made on Tuesday\n",
    "quotation marks": CLEAN.replace("focal-online", '"mine', 1),
    "line 2: score is '62.5%'": CLEAN.replace("0.625", "62.5%"),
    "line 3: return is 'inf'": CLEAN.replace("-1.25", "inf"),
    "line 3: return is '-1.25', but other numbers": GERMAN.replace("-1,25", "-1.25"),
    "may mark decimals or thousands": f'{CONTRACT}\nreach,expert,a,b,0,0,0,none,1,"1,234",1,\n',
    "line 2: episodes must be a whole": CLEAN.replace(",10,", ",1.5,"),
    "line 3: seed is empty": CLEAN.replace(",0,1,1,", ",0,,1,"),
    "line 2: algo is ''": CLEAN.replace("focal-online", ""),
    "line 2: context is 'expert'": CLEAN.replace(",online,", ",expert,"),
    "line 2: split is 'ood'": CLEAN.replace("success", "split").replace(",1\n", ",ood\n"),
    "line 2: success must be": CLEAN.replace(",1\n", ",80\n"),
    "line 3: score is empty, but other rows": CLEAN.replace("0.001", ""),
    "line 3: return and score are both empty": CLEAN.replace("-1.25,0.001", "NaN,"),
    "line 2 and .*line 4 both give": CLEAN + CLEAN.splitlines()[1].replace("0.625", "0.7"),
}


@pytest.mark.parametrize(("message", "text"), BAD.items(), ids=range(len(BAD)))
def test_a_bad_file_is_refused_by_its_cause(tmp_path, message, text):
    with pytest.raises(OmrlError, match=rf"mine\.csv.*{message}"):
        scores_of(text, tmp_path)


def test_a_name_is_one_name_however_its_letters_are_typed(tmp_path):
    names = ["Méthode", "Me\u0301thode", "méthode", "ＧＣＣ"]
    rows = [row(algo=name, seed=seed) for seed, name in enumerate(names)]
    assert Study(load([write_csv(tmp_path / "mine.csv", rows)])).series == ["gcc", "méthode"]


def test_only_meta_world_s_names_lose_a_version(tmp_path):
    names = ["focal", "FOCAL_v2", "focal-v3", "gcc-v2"]
    rows = [row("Reach-v2", name, seed) for seed, name in enumerate(names)]
    rows += [row("point-robot"), row("point-robot-v2", seed=1)]
    study = Study(load([write_csv(tmp_path / "mine.csv", rows)]))
    assert sorted(study.series) == sorted([*names, "gcc"])
    assert [cell.family for cell in study.cells] == ["point-robot", "reach", "point-robot-v2"]


def test_the_pipelines_own_files_are_read_as_they_are(tmp_path):
    first = write_csv(
        tmp_path / "a.csv", [{"algo": "NA", "score": ""}, {"algo": "1", "score": 0.1}]
    )
    second = write_csv(tmp_path / "b.csv", [{"score": 2.345, "algo": "None"}])
    rows = csv_files.read_own([first, second], ["algo"]).fillna(-1)
    assert rows.to_dict("list") == {
        "file": [0, 0, 1],
        "algo": ["NA", "1", "None"],
        "score": [-1, 0.1, 2.345],
    }


def test_absent_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(OmrlError, match="No such file"):
        load([tmp_path / "absent.csv"])
    monkeypatch.setattr(csv_files, "MAX_BYTES", 100)
    with pytest.raises(OmrlError, match="over the limit"):
        scores_of(CLEAN, tmp_path)


def test_rows_repeated_across_files_are_refused(tmp_path):
    ours = write_csv(tmp_path / "a.csv", [row(algo="Mine", train_steps=100, protocol="gcc")])
    copy = write_csv(tmp_path / "b.csv", [row(algo="MINE")])
    for files in ([ours, ours], [ours, copy]):
        with pytest.raises(OmrlError, match="Duplicate rows"):
            load(files)


def test_side_files_follow_their_own_scores_through_a_merge(tmp_path):
    for steps in (100, 200):
        scores = write_csv(tmp_path / f"{steps}/scores.csv", [row(train_steps=steps)])
        key = dict(list(row().items())[:7])
        episode = {"episode": 1, "return": steps, "score": 0, "uncertainty": ""}
        write_csv(scores.with_name("adaptation.csv"), [key | episode])
    load(tmp_path.glob("*/scores.csv")).save(tmp_path / "merged")
    side = Study(load([tmp_path / "merged/scores.csv"])).side("adaptation")
    found = dict(zip(side["series"], side["return"], strict=True))
    assert found == {"gcc [train_steps=100]": 100, "gcc [train_steps=200]": 200}


def test_unrelated_neighbours_are_left_out(tmp_path):
    (tmp_path / "curves.csv").write_text("time,loss\n1,2\n")
    (tmp_path / "run.json").write_text('{"host": "a"}')
    results = load([write_csv(tmp_path / "scores.csv", [row()])])
    assert results.warnings == ["curves.csv lacks the columns of a side file and was not used."]
    assert results.records == []


NAMES = st.text("ab_&%<=+-@'\",;|é", min_size=1, max_size=6)


@given(NAMES, st.floats(-1e12, 1e12))
def test_names_and_numbers_survive_saving(tmp_path_factory, name, score):
    folder = tmp_path_factory.mktemp("round-trip")
    mine = write_csv(folder / "mine.csv", [row(algo=csv_files.as_text(name), score=score)])
    path = folder / "saved.csv"
    about = ["algo", "score"], [], {"algo": str}
    csv_files.write(csv_files.read(mine, *about), path)
    assert read_csv(path)[0]["algo"][0] not in "=+-@"
    assert list(csv_files.read(path, *about).iloc[0]) == [name, score]


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_grouped_numbers_read_the_same_in_every_locale(tmp_path_factory, cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    path = tmp_path_factory.mktemp("locale") / "numbers.csv"
    path.write_text(f"a;b\n{written};1\n", encoding="utf-8")
    assert csv_files.read(path, ["a", "b"], [], {})["a"].item() == cents / 100

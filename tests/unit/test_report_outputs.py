"""Whole reports: the stage, the commands, the page and the LaTeX."""

import contextlib
import html
import json
import os
import re
import shutil
import subprocess
import sys
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from made_up_results import omrl, read_csv, row, rows_of, sweep, workspace, write_csv
from matplotlib.colors import to_rgb

from omrl_core.errors import OmrlError
from omrl_core.report import build, csv_files, latex, outputs
from omrl_core.report.algorithms import COLOURS
from omrl_core.report.canvas import Chart
from omrl_core.report.curves import Adaptation, Curves
from omrl_core.report.embeddings import project
from omrl_core.report.palette import Palette
from omrl_core.report.papers import gcc_figures, retro_figures
from omrl_core.report.results import load
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Study
from omrl_core.report.table import Table
from omrl_core.report.training import Training
from pipeline import report as stage

OUTPUTS = "adaptation.csv details figures index.html metrics.json plots scores.csv sweep.csv"
OUTPUTS += " table.md tables"
ALGOS = ("gcc", "uncertainty", "focal", "retro", "retro-focal", "retro-4", "classifier-half-lr")
ODD = ("=1+1", "_my_net", "R&D 50%", "<script>x()</script>", r"[a]|$b^\c$~#{", "β-Méthode--ŧ")


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def quickly(monkeypatch):
    """For tests that look at no picture: saving them takes most of a report's time."""

    def save(chart, folder):
        (folder / f"{chart.name}.png").write_text(chart.title)

    monkeypatch.setattr(Chart, "save", save)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    root = workspace(tmp_path_factory.mktemp("run"), ["point-robot"], ALGOS, notes=["A <note>."])
    with contextlib.chdir(root):
        stage.run()
    return root / "reports"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A report of awkward names."""
    folder = tmp_path_factory.mktemp("odd")
    scores = {("a&b_c", name): [i, i + 1] for i, name in enumerate(ODD)}
    scores |= {("../up", ODD[0]): [10, 10], ("reach", ODD[0]): [2, 2], ("push", ODD[1]): [1, 1]}
    omrl("report", write_csv(folder / "mine.csv", rows_of(scores)), "--out", folder / "out")
    return folder / "out"


@pytest.mark.slow
def test_the_stage_writes_every_output_in_every_form(reports):
    assert sorted(path.name for path in reports.iterdir()) == OUTPUTS.split()
    figures = {path.stem for path in reports.glob("figures/*.png")}
    assert figures >= {f"gcc-figure-{n}" for n in (3, 5, 6)} | {"embeddings-point-robot"}
    assert figures >= {f"retro-figure-{n}" for n in (1, 2, 3, 4)}
    assert figures >= {"adaptation", "retro-half-rate", "retro-representation-shift"}
    for name in figures:
        pdf = (reports / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
    tables = [{p.stem for p in reports.glob(f"tables/*.{form}")} for form in ("md", "csv", "tex")]
    assert tables[0] == tables[1] == tables[2] - {"all"}


@pytest.mark.slow
def test_the_headline_is_the_mean_of_the_last_episodes(reports):
    episodes = [r for r in read_csv(reports / "adaptation.csv") if r["algo"] == "gcc"]
    last = [r for r in episodes if r["episode"] == "20"]
    assert (len(episodes), len(last)) == (2 * 3 * 20, 2 * 3)
    score, value = (np.mean([float(r[name]) for r in last]) for name in ("score", "return"))
    metrics = json.loads((reports / "metrics.json").read_text())
    assert metrics["score"]["expert"]["gcc"] == round(score, 4)
    assert metrics["return"]["point-robot"]["gcc"] == round(value, 3)
    assert f"{value:.2f}" in (reports / "table.md").read_text()
    point = {"series": "point-robot expert gcc", "score": str(round(score, 4))}
    assert point in read_csv(reports / "plots/scores.csv")
    assert point | {"episode": "20"} in read_csv(reports / "plots/adaptation.csv")


@pytest.mark.slow
def test_a_shared_learner_is_timed_once(reports):
    costs = [json.loads(path.read_text()) for path in reports.parent.rglob("cost.json")]
    record = json.loads((reports / "details/run.json").read_text())
    assert record["compute"]["training_seconds"] == round(sum(c["seconds"] for c in costs), 1)
    assert {"python", "numpy"} <= set(record["versions"])


@pytest.mark.slow
def test_figures_draw_the_stored_values_in_each_algorithms_colour(reports):
    study = Study(load([reports / "scores.csv"]))
    palette = Palette(study.algo)
    figure = next(retro_figures.charts(Training(study, palette))).figure
    curves = [r for r in read_csv(reports / "details/curves.csv") if r["algo"] == "retro"]
    expected = np.array([float(r["return"]) for r in curves]).reshape(2, -1).mean(0)
    (line,) = (
        x
        for x in figure.axes[0].lines
        if x.get_color() == COLOURS["retro"] and len(x.get_xdata()) > 2
    )
    assert line.get_ydata() == pytest.approx(expected)

    panel = next(gcc_figures.charts(Adaptation(study, palette))).figure.axes[0]
    paths = [r for r in read_csv(reports / "details/paths.csv") if r["algo"] == "gcc"]
    first = [r for r in paths if r["source"] == "adaptation" and int(r["episode"]) <= 10]
    best = max(first, key=lambda r: float(r["return"]))
    assert list(panel.lines[0].get_xdata()) == [float(x) for x in csv_files.text(best["x"]).split()]
    assert [len(c.get_segments()) for c in panel.collections] == [20, 10]


def test_embeddings_keep_their_distances_within_a_plane():
    z = np.array([[0, 0, 7], [3, 0, 7], [0, 4, 7.0]])
    points = project(z, z)
    assert [np.linalg.norm(a - b) for a, b in combinations(points, 2)] == pytest.approx([3, 4, 5])
    assert project(z[:, :1], z[:, :1]).tolist() == [[-1, 0], [2, 0], [-1, 0]]


def test_the_default_algorithms_stay_apart_for_the_colour_blind():
    # Viénot, Brettel and Mollon's (1999) protanope and deuteranope, on linear RGB.
    for red, blue in (((0.11238, 0.88762), 0.00401), ((0.29275, 0.70725), -0.02234)):
        matrix = np.array([[*red, 0], [*red, 0], [blue, -blue, 1]])
        seen = [
            (matrix @ np.array(to_rgb(COLOURS[algo])) ** 2.2).clip(0) ** (1 / 2.2)
            for algo in ("gcc", "focal-online", "focal", "classifier", "retro", "unicorn")
        ]
        assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.15
    assert len(set(COLOURS.values())) == len(COLOURS)


def test_the_stage_reads_only_the_plan_and_spares_records(tmp_path, monkeypatch, quickly):
    monkeypatch.chdir(workspace(tmp_path, ["reach"], ["focal", "retro"], stages=["scores"]))
    stage.run()
    kept = write_csv(tmp_path / "reports/recorded/quick/scores.csv", [row()])
    workspace(tmp_path, ["reach"], ["focal"], stages=["scores"])
    stage.run()
    after = contents(tmp_path / "reports")
    assert {r["algo"] for r in read_csv(tmp_path / "reports/scores.csv")} == {"focal"}
    assert "figures/retro-figure-4.png" not in after
    assert kept.exists()

    plan = json.loads(stage.PLAN.read_text())
    stage.PLAN.write_text(json.dumps(plan | {"runs": plan["runs"][::-1]}))
    stage.run()
    assert contents(tmp_path / "reports") == after


def test_no_scores_still_give_a_report_and_it_needs_no_torch(tmp_path):
    workspace(tmp_path, [], [], notes=["lab-data has no simulator, so no returns."])
    heavy = "torch gymnasium mujoco metaworld minari dvc"
    program = (
        "import sys; from omrl_pipeline import report; report.run();"
        f"sys.exit(sorted(set({heavy.split()}) & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    written = contents(tmp_path / "reports")
    assert sorted({name.split("/")[0] for name in written}) == OUTPUTS.split()
    assert all(b"lab-data has no simulator" in written[n] for n in ("index.html", "table.md"))
    assert written["plots/adaptation.csv"] == b"series,episode,score\n"


def test_many_families_share_sheets(tmp_path, monkeypatch, quickly):
    families = [f"family-{i:02}" for i in range(13)]
    monkeypatch.chdir(workspace(tmp_path, families, ["gcc"], 1, 1, ["scores", "adaptation"]))
    stage.run()
    page = (tmp_path / "reports/index.html").read_text()
    assert len(re.findall('<section id="family-', page)) == 13
    assert page.count('href="#figure-adaptation-sheet-1"') == 12
    anchors = re.findall(' id="(.*?)"', page)
    assert len(anchors) == len(set(anchors))
    assert set(re.findall('href="#(.*?)"', page)) <= set(anchors)


@pytest.mark.slow
def test_a_record_regenerates_every_table_and_figure(reports, tmp_path, monkeypatch, quickly):
    shutil.copytree(reports, tmp_path / "reports")
    monkeypatch.chdir(tmp_path)
    omrl("record")
    record = tmp_path / "reports/recorded/quick"
    assert (record / "table.md").read_text() == (reports / "table.md").read_text()
    assert (record / "adaptation.csv").stat().st_size < (
        reports / "adaptation.csv"
    ).stat().st_size / 3
    omrl("report", record, "--out", "again")
    assert contents(tmp_path / "again/tables") == contents(reports / "tables")
    assert {p.name for p in tmp_path.glob("again/figures/*.png")} == {
        p.name for p in reports.glob("figures/*.png")
    }

    (record / "README.md").write_text("Mine")
    (record / "scores.csv").write_text("Older")
    with pytest.raises(OmrlError, match="--force"):
        omrl("record")
    assert (record / "scores.csv").read_text() == "Older"
    omrl("record", "--force")
    assert (record / "scores.csv").read_bytes() == (reports / "scores.csv").read_bytes()
    assert (record / "README.md").read_text() == "Mine"
    with pytest.raises(OmrlError, match="cannot name a record"):
        omrl("record", "../tables", "--force")


def test_a_report_beside_its_own_input_never_claims_it(tmp_path, quickly):
    load([write_csv(tmp_path / "mine.csv", [row()])]).save(tmp_path / "kept")
    before = (tmp_path / "kept/scores.csv").read_bytes()
    omrl("report", tmp_path / "kept", "--out", tmp_path / "kept")
    assert (tmp_path / "kept/index.html").exists()
    with pytest.raises(OmrlError, match="did not write"):
        omrl("report", write_csv(tmp_path / "b.csv", [row(seed=1)]), "--out", tmp_path / "kept")
    assert (tmp_path / "kept/scores.csv").read_bytes() == before


def test_labels_let_two_runs_of_one_algorithm_merge(tmp_path, quickly):
    old = write_csv(tmp_path / "old.csv", [row(score=0.25), row(algo="focal")])
    new = write_csv(tmp_path / "new.csv", [row(score=0.75)])
    with pytest.raises(OmrlError, match=r"Duplicate rows.*--label"):
        omrl("report", old, new, "--out", tmp_path / "out")
    with pytest.raises(OmrlError, match="1 labels for 2 score files"):
        omrl("report", old, new, "--out", tmp_path / "out", "--label", "before")
    shown = "--label", "before", "after", "--algos", "focal+gcc", "--names", "gcc=GCC"
    omrl("report", old, new, "--out", tmp_path / "out", *shown)
    (results,) = read_csv(tmp_path / "out/tables/results.csv")
    found = {name: results[name] for name in list(results)[3::3]}
    assert list(found.items()) == [
        ("focal", "0.5"),
        ("GCC [before]", "0.25"),
        ("GCC [after]", "0.75"),
    ]
    assert len(Study(load([tmp_path / "out/scores.csv"])).series) == 3


def test_the_stage_joins_each_budget_and_set_to_its_own_curves(tmp_path, monkeypatch, quickly):
    sets = {"budgets": (2, 5), "splits": ("test", "ood-far"), "each": True}
    monkeypatch.chdir(workspace(tmp_path, ["point-robot"], ["gcc", "blind"], 2, 2, **sets))
    stage.run()
    study = Study(load([tmp_path / "reports/scores.csv"]))
    assert study.series == ["gcc [episodes=2]", "gcc [episodes=5]", "blind"]
    for own, (name, budget) in product(
        study.sets.values(), zip(study.series, (2, 5, 1), strict=True)
    ):
        curve = Curves(own.side("adaptation"), "episode").mean(own.cells, name, "return")
        assert len(curve.x) == budget
        assert curve.band.value[-1] == pytest.approx(own.average(own.cells, name, "return").value)
    assert set(study.side("embeddings")["series"]) == {"gcc [episodes=5]"}
    assert len(study.side("costs")) == 2 * 2
    made = contents(tmp_path / "reports")
    assert {"tables/sets.tex", "figures/sets.png", "figures/budgets.png"} <= set(made)


def test_a_sweep_is_ranked_in_a_file_a_figure_and_the_terminal(
    tmp_path, monkeypatch, quickly, capsys
):
    workspace(tmp_path, ["point-robot"], ["gcc"], stages=["scores"])
    monkeypatch.chdir(sweep(tmp_path, {20: 0.9, -2: 0.4, "None": None}))
    stage.run()
    best, second, diverged = read_csv(tmp_path / "reports/sweep.csv")
    assert (best["rank"], best["learners.focal.encoder.latent"], best["mean"]) == ("1", "20", "0.9")
    assert float(second["low"]) == pytest.approx(0.4 - 4.3027 * 0.1 / 3**0.5, abs=1e-4)
    assert (diverged["learners.focal.encoder.latent"], diverged["mean"]) == ("None", "")
    assert 'id="figure-sweep"' in (tmp_path / "reports/index.html").read_text()
    printed = capsys.readouterr().out
    assert printed.index("held-out") < printed.index("0.90 ±0.25") < printed.index("latent: 20")
    omrl("record")
    omrl("report", "reports/recorded/quick", "--out", "again")
    assert contents(tmp_path / "again/tables") == contents(tmp_path / "reports/tables")


@pytest.mark.slow
def test_without_a_sweep_its_file_is_a_header(reports):
    assert (reports / "sweep.csv").read_text() == "rank,learner,algo,metric,mean,low,high\n"


@pytest.mark.slow
def test_the_losses_drawn_are_the_seeds_mean(reports):
    study = Study(load([reports / "scores.csv"]))
    *_, chart = Training(study, Palette(study.algo)).of_families(study.cells, "point-robot")
    assert [panel.get_title() for panel in chart.figure.axes] == ["critic loss", "policy loss"]
    logs = pd.concat(map(pd.read_csv, reports.parent.glob("data/logs/retro/*/*/*/training.csv")))
    expected = logs[logs.metric == "policy_loss"].groupby("step").value.mean()
    line = next(x for x in chart.figure.axes[1].lines if x.get_color() == COLOURS["retro"])
    assert line.get_ydata() == pytest.approx(expected.to_numpy())


def test_a_plan_checks_limits_and_options_without_heavy_imports():
    program = (
        "import sys; from omrl_core.report import limits, options, version;"
        "sys.exit(sorted({'pandas', 'matplotlib', 'scipy', 'torch'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_new_report_replaces_only_the_earlier_one(tmp_path, quickly):
    ours = write_csv(tmp_path / "ours.csv", [row(score=0.25)])
    mine = write_csv(tmp_path / "out/tables/mine.csv", [row(algo="mine", score=0.75)])
    omrl("report", ours, mine, "--out", tmp_path / "out")
    (results,) = read_csv(tmp_path / "out/tables/results.csv")
    assert (results["gcc"], results["mine"]) == ("0.25", "0.75")
    omrl("report", mine, "--out", tmp_path / "out")
    assert not list(tmp_path.glob("out/tables/gcc-*"))
    assert mine.exists()

    (tmp_path / "out/tables/results.tex").write_text("Edited for the paper")
    before = contents(tmp_path)
    with pytest.raises(OmrlError, match=r"overwrite .*results\.tex"):
        omrl("report", ours, "--out", tmp_path / "out")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [("scores.csv", "its input"), ("index.html", "did not write"), ("tables", "did not write")],
)
def test_a_report_overwrites_no_file_of_the_users(tmp_path, quickly, name, message):
    (tmp_path / name).write_text("Mine")
    scores = write_csv(tmp_path / ("scores.csv" if name == "scores.csv" else "mine.csv"), [row()])
    before = contents(tmp_path)
    with pytest.raises(OmrlError, match=message):
        omrl("report", scores, "--out", tmp_path)
    assert contents(tmp_path) == before


def test_a_manifest_cannot_remove_files_outside_its_folder(tmp_path):
    precious = write_csv(tmp_path / "precious.csv", [row()])
    listed = {"../precious.csv": outputs.sha256(precious)}
    (tmp_path / "out/details").mkdir(parents=True)
    (tmp_path / "out" / outputs.MANIFEST).write_text(json.dumps({"format": 1, "files": listed}))
    (tmp_path / "draft").mkdir()
    outputs.install(tmp_path / "draft", tmp_path / "out", [])
    assert precious.exists()


@pytest.mark.slow
def test_names_stay_text(odd):
    for path in odd.rglob("*.csv"):
        cells = [cell for r in read_csv(path) for cell in (*r, *r.values())]
        assert not [cell for cell in cells if cell.startswith("=")]
    assert sorted(set(load([odd / "scores.csv"]).scores["algo"])) == sorted(ODD)
    assert "<script>x()" not in (odd / "index.html").read_text()
    header = (odd / "tables/results.md").read_text().splitlines()[2]
    assert len(re.findall(r"(?<!\\)\|", header)) == 1 + 3 + len(ODD)
    assert r"R\&D 50\%" in (odd / "tables/results.tex").read_text()
    assert sorted(path.name for path in odd.parent.iterdir()) == ["mine.csv", "out"]


def compiled(source, folder):
    options = ["-halt-on-error", "-no-shell-escape", f"-output-directory={folder}"]
    done = subprocess.run(
        ["pdflatex", *options, source.name],
        cwd=source.parent,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    return log


@pytest.mark.needs("pdflatex")
@pytest.mark.slow
def test_the_latex_compiles_and_fits_the_page(reports, odd, tmp_path):
    rows = [[f"row {i}", *[Estimate(-1234.5, -1300, -1200)] * 20] for i in range(70)]
    huge = Table("huge", "Huge", ["Name", *(f"a_{i} (published)" for i in range(20))], rows)
    (tmp_path / "huge").mkdir()
    (tmp_path / "huge/huge.tex").write_text(latex.table(huge))
    (tmp_path / "huge/all.tex").write_text(latex.document([huge]))
    assert latex.table(huge).count("1234.5") == 70 * 20
    for folder in (reports / "tables", odd / "tables", tmp_path / "huge"):
        assert not re.search("Overfull|Float too large", compiled(folder / "all.tex", tmp_path))
    table = (odd / "tables/results.tex").read_text()
    (tmp_path / "bare.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    compiled(tmp_path / "bare.tex", tmp_path)


PROBE = """<script>addEventListener("load", () => {
  const table = document.querySelector("#table-results"), orders = [];
  const heading = [...table.querySelectorAll("button")].find((b) => b.textContent === "=1+1");
  for (const _ of [1, 2]) {
    heading.click();
    orders.push([...table.tBodies[0].rows].map((row) => row.cells[0].textContent));
  }
  document.body.textContent = JSON.stringify({
    orders,
    headings: [...table.tHead.rows[0].cells].map((cell) => cell.textContent),
    images: [...document.images].map((image) => image.naturalWidth > 0),
    fetched: performance.getEntriesByType("resource").length,
  });
});</script>"""


@pytest.mark.needs("chromium")
@pytest.mark.slow
def test_the_page_stands_alone_and_sorts_in_a_browser(odd, tmp_path):
    page = (odd / "index.html").read_text()
    assert not re.search(r"https?:|@import|url\(", page)
    (tmp_path / "alone.html").write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/p",
    ]
    url = (tmp_path / "alone.html").as_uri()
    dom = subprocess.run([*command, url], capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["orders"] == [
        ["../up", "a&b_c", "reach", "push"],
        ["reach", "a&b_c", "../up", "push"],
    ]
    assert set(seen["headings"][3:]) == set(ODD)
    assert (set(seen["images"]), seen["fetched"]) == ({True}, 0)


@pytest.mark.slow
def test_the_page_states_what_was_run(reports):
    page = (reports / "index.html").read_text()
    facts = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    stated = [facts[name] for name in ("Preset", "Seeds", "Transitions per training task")]
    assert stated == ["fast", "2", "2,000"]
    assert "A &lt;note&gt;." in page
    results = load([reports / "scores.csv"])
    results.records[0].update(commit="0123456789abcdef", dirty=True)
    assert "Commit: 0123456789ab with uncommitted changes" in build.summary(Study(results))

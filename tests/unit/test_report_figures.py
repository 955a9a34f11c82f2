"""What makes a figure fit for a paper: lines that can be told apart, a scale, a true caption."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from omrl_core.report import marks
from omrl_core.report.algorithms import COLOURS
from omrl_core.report.curves import Adaptation
from omrl_core.report.marks import Curve, Marks
from omrl_core.report.palette import Palette
from omrl_core.report.results import load
from omrl_core.report.statistics import Band
from omrl_core.report.study import Study

RECORDED = Path(__file__).parents[2] / "reports/recorded"


def curve(values, margin=np.nan):
    values = np.array(values, float)
    return Curve(
        np.arange(len(values), dtype=float), Band(values, values - margin, values + margin)
    )


def drawn(curves):
    panel = Figure(dpi=200).add_subplot()
    own = Marks(Palette({name: name for name in curves}))
    own.curves(panel, curves)
    return panel, own


def lab(colour):
    """CIELAB, which the palette does not use."""
    matrix = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]
    x, y, z = np.cbrt(matrix @ np.array(to_rgb(colour)) ** 2.2)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize(
    "series",
    [
        {name: name for name in list(COLOURS)[:14]},
        {name: name for name in COLOURS if name.startswith("gcc")},
        {f"mine-{n}": f"mine-{n}" for n in range(14)},
        {f"gcc [episodes={n}]": "gcc" for n in (2, 5, 10)} | {"blind": "blind"},
    ],
)
def test_no_two_series_share_a_near_colour(series):
    palette = Palette(series)
    colours = [lab(palette(name)["color"]) for name in series]
    assert min(np.linalg.norm(a - b) for a, b in combinations(colours, 2)) > 20


def test_the_default_algorithms_keep_their_usual_colours():
    algos = ["gcc", "gcc-plus", "focal-online", "focal", "retro", "classifier", "blind"]
    palette = Palette({algo: algo for algo in algos})
    assert [palette(algo)["color"] for algo in algos] == [COLOURS[algo] for algo in algos]


def test_lines_that_coincide_each_stay_visible():
    panel, own = drawn({name: curve([0, 1, 1, 1]) for name in ("gcc", "focal", "retro")})
    canvas = FigureCanvasAgg(panel.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3] / 255
    counts = [
        (np.abs(pixels - to_rgb(COLOURS[name])).max(-1) < 0.02).sum()
        for name in ("gcc", "focal", "retro")
    ]
    assert min(counts) > 0.5 * max(counts)
    assert marks.OVERLAID in own.caption()


def test_one_failed_baseline_does_not_squash_the_rest():
    curves = {name: curve([0.7, 0.8 + n / 20]) for n, name in enumerate(("a", "b", "c"))}
    panel, own = drawn(curves | {"failed": curve([0.7, 0.05, 0.08])})
    assert 0.6 < panel.get_ylim()[0] < 0.7
    assert [text.get_text() for text in panel.texts] == ["↓ failed: 0.08"]
    assert marks.OFF in own.caption()
    panel, own = drawn(curves | {"late": curve([0, 0, 0, 0.9])})
    assert (panel.get_ylim()[0] < 0, own.caption()) == (True, "")


@pytest.mark.parametrize(
    ("margin", "bands", "promised"),
    [(np.nan, 0, []), (0.01, 1, [marks.BANDS]), (5, 0, [marks.BARS, marks.WIDE, marks.CUT])],
)
def test_a_caption_promises_only_what_is_drawn(margin, bands, promised):
    panel, own = drawn({"a": curve([0, 1], margin)})
    assert (len(panel.collections), own.caption()) == (bands, " ".join(promised))


def test_the_meta_world_curve_ends_on_the_headline():
    study = Study(load([RECORDED / "ml1/scores.csv"]))
    (chart,) = Adaptation(study, Palette(study.algo)).overview()
    (panel,) = chart.figure.axes
    line = next(line for line in panel.lines if line.get_color() == COLOURS["gcc"])
    scores = study.results.scores.query("algo == 'gcc'").groupby("family")["score"].mean()
    assert line.get_ydata()[-1] == pytest.approx(scores.clip(upper=1).mean(), abs=1e-4)
    assert panel.get_ylim()[0] > 0.5  # borel scores 0.08

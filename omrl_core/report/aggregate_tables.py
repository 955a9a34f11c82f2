"""The tables that compare algorithms across families."""

from collections.abc import Iterator

from omrl_core.report import statistics
from omrl_core.report.algorithms import CONTROLS
from omrl_core.report.outputs import slug
from omrl_core.report.statistics import Estimate
from omrl_core.report.study import Study
from omrl_core.report.table import Table, Value
from omrl_core.report.table_parts import CAPPED, GIVEN, SHARED, best_of, budgets, described, sharing
from omrl_core.report.wording import counted

MOST_PAIRED = 12
LEAST_GAP = 0.1


def aggregates(study: Study) -> Iterator[Table]:
    for scope, comparisons in study.scopes.items():
        if max(len(comparison.cells) for comparison in comparisons) < 2:
            continue
        rows: list[list[Value]] = []
        for c in comparisons:
            columns = [
                best_of(study, c.series, [statistic(study.samples(c.cells, s)) for s in c.series])
                for statistic in statistics.AGGREGATES.values()
            ]
            rows += [
                [*described(study, c.cells, name), len(c.cells), *values]
                for name, *values in zip(c.series, *columns, strict=True)
            ]
        cells = study.by_quality[comparisons[0].cells[0].quality]
        cells = [cell for cell in cells if cell.in_metaworld or "Meta-World" not in scope]
        notes = [
            CAPPED,
            f"{SHARED} Compare rows with the same number of families.",
            *sharing(study, cells, comparisons),
            *budgets(study, comparisons),
        ]
        titles = ["Algorithm", *GIVEN.values(), "Families", *statistics.AGGREGATES]
        yield Table(f"aggregates-{slug(scope)}", f"Aggregate scores, {scope}", titles, rows, notes)


def improvements(study: Study) -> Iterator[Table]:
    for scope, (widest, *_) in study.scopes.items():
        samples = {name: study.samples(widest.cells, name) for name in widest.series}
        series = sorted(samples, key=lambda name: -statistics.capped_mean(samples[name]).value)
        if len(series) < 2 or len(widest.cells) < 2:
            continue
        series = series[:MOST_PAIRED]
        chance: dict[tuple[str, str], Estimate] = {}
        for place, a in enumerate(series):
            for b in series[place + 1 :]:
                chance[a, b] = p = statistics.improvement(samples[a], samples[b])
                chance[b, a] = Estimate(*(1 - x for x in (p.value, p.high, p.low) if x is not None))
        note = (
            "The chance that a run of the row's algorithm outscores a run of the column's, in one "
            f"of {counted(len(widest.cells), 'shared family', 'shared families')} picked at "
            "random. Ties count half."
        )
        if len(samples) > len(series):
            note += f" Only the {MOST_PAIRED} algorithms with the highest capped mean are paired."
        rows: list[list[Value]] = [[a, *(chance.get((a, b)) for b in series)] for a in series]
        title = f"Probability of improvement, {scope}"
        yield Table(f"improvement-{slug(scope)}", title, ["Algorithm", *series], rows, [note])


def controls(study: Study) -> Iterator[Table]:
    """Each method between the policy that knows nothing of the task and the one that is told."""
    rows: list[list[Value]] = []
    for quality, cells in study.by_quality.items():
        for name in study.series:
            algo = study.algo[name]
            pair = [study.options.name(control) + study.tag[name] for control in CONTROLS]
            pair = [
                s if s in study.algo else study.options.name(c)
                for s, c in zip(pair, CONTROLS, strict=True)
            ]
            trio = pair[0], name, pair[1]
            shared = [cell for cell in cells if all(len(study.sample(cell, s)) for s in trio)]
            if shared and algo not in CONTROLS:
                blind, own, oracle = (statistics.headline(study.samples(shared, s)) for s in trio)
                gap = oracle.value - blind.value
                closed = Estimate((own.value - blind.value) / gap) if gap >= LEAST_GAP else None
                rows.append([name, quality, len(shared), blind, own, oracle, closed])
    note = (
        "Mean scores on the families that an algorithm shares with both controls. blind is told "
        "nothing of the task and oracle is given its parameters. Gap closed is (algorithm − blind) "
        f"/ (oracle − blind), left out where oracle leads by less than {LEAST_GAP}."
    )
    several = any(row[2] != 1 for row in rows)
    titles = ["Algorithm", "Data", "Families", "blind", "Score", "oracle", "Gap closed"]
    yield Table(
        "controls", "Each algorithm beside the controls", titles, rows, [note, *[CAPPED] * several]
    )

"""From stored results to a folder of tables, figures and one page."""

import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import matplotlib.style

from omrl_core.errors import OmrlError
from omrl_core.report import (
    aggregate_tables,
    budgets,
    latex,
    metaworld_tables,
    outputs,
    page,
    sets,
    summary_figures,
    summary_tables,
    tracking,
)
from omrl_core.report.canvas import MOST_PANELS, STYLE, Chart
from omrl_core.report.curves import Adaptation
from omrl_core.report.embeddings import Embeddings
from omrl_core.report.page import Picture, Section
from omrl_core.report.palette import Palette
from omrl_core.report.papers import sections as papers
from omrl_core.report.study import Cell, Study
from omrl_core.report.sweep import Sweep
from omrl_core.report.table import Table, comma_separated, markdown, markdown_text
from omrl_core.report.training import Training


def report(study: Study, out: Path) -> None:
    """Write the report to `out`. It replaces an earlier report there and touches nothing else."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".staged-") as draft:
            write(study, Path(draft))
            outputs.install(Path(draft), out, study.results.inputs)
    except OSError as error:
        raise OmrlError(
            f"Cannot write the report to {out}: {error.strerror}. Choose another folder."
        ) from None


def tables(study: Study) -> dict[str, list[Table]]:
    """Every table that the results hold data for, by section."""
    others = [own for own in study.sets.values() if own is not study]
    sections: dict[str, Iterable[Table]] = {
        "Results": chain(
            [summary_tables.headline(study), summary_tables.by_algorithm(study)],
            summary_tables.by_task_family(study),
            aggregate_tables.controls(study),
        ),
        "Sets": chain(sets.tables(study), map(summary_tables.headline, others)),
        "Aggregates": chain(
            aggregate_tables.aggregates(study),
            metaworld_tables.by_group(study),
            aggregate_tables.improvements(study),
        ),
        **papers.tables(study),
        "Details": [summary_tables.settings(study), *summary_tables.single_metrics(study)],
    }
    return {title: [t.explained() for t in own if t.rows] for title, own in sections.items()}


def summary(study: Study) -> str:
    """table.md: the headline table of each set of tasks, with what was run."""

    def shown(table: Table) -> list[str]:
        return [markdown(table.explained()).strip()] if table.rows else []

    facts = [f"- {name}: {markdown_text(value)}" for name, value in page.selection(study).items()]
    blocks = [text for own in study.sets.values() for text in shown(summary_tables.headline(own))]
    blocks = [*(blocks or ["No scores."]), "## Selection", "\n".join(facts)]
    blocks += shown(summary_tables.settings(study))
    if study.notes:
        blocks += ["## Notes", "\n".join(f"- {markdown_text(note)}" for note in study.notes)]
    return "\n\n".join(blocks) + "\n"


def write(study: Study, folder: Path) -> None:
    """Write the whole report to an empty folder."""
    for name in ("tables", "figures"):
        (folder / name).mkdir(parents=True)
    adaptation = Adaptation(study, Palette({s: study.algo[s] for s in study.every_series}))
    with matplotlib.style.context(STYLE, after_reset=True):
        sections, families = _sections(adaptation, folder / "figures")

    every_table = [table for section in sections for table in section.tables]
    pictures = [picture for section in sections + families for picture in section.pictures]
    captions = [f"- `{p.name}`: {markdown_text(f'{p.title}. {p.caption}')}" for p in pictures]
    texts = {
        "index.html": page.render(study, sections, families),
        "table.md": summary(study),
        "tables/all.tex": latex.document(every_table),
        "figures/captions.md": "\n".join(["# Captions\n", *captions]) + "\n",
    }
    for suffix, form in (("md", markdown), ("csv", comma_separated), ("tex", latex.table)):
        texts |= {f"tables/{table.name}.{suffix}": form(table) for table in every_table}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    study.results.save(folder)
    tracking.write(study, adaptation.curves, folder)
    outputs.write_manifest(folder)


def _sections(adaptation: Adaptation, folder: Path) -> tuple[list[Section], list[Section]]:
    """The page's general sections and those of the families. Saves each figure in `folder`."""
    study, palette = adaptation.study, adaptation.palette
    training, embeddings = Training(study, palette), Embeddings(study)

    def saved(*charts: Iterable[Chart]) -> list[Picture]:
        return [Picture.saved(chart, folder) for chart in chain(*charts)]

    def close_ups(cells: list[Cell], label: str) -> list[Picture]:
        return saved(*(x.of_families(cells, label) for x in (adaptation, training, embeddings)))

    sections = {title: Section(title, own) for title, own in tables(study).items()}
    sections["Results"].pictures = saved(adaptation.overview(), budgets.charts(study, palette))
    sections["Sets"].pictures = saved(sets.charts(study, palette))
    sections["Aggregates"].pictures = saved(summary_figures.charts(study, palette))
    for title, charts in papers.charts(adaptation, training).items():
        sections[title].pictures = saved(charts)
    if (sweep := Sweep.of(study.results.records)).settings:
        ranking = sweep.table(study.options).explained()
        sections["Sweep"] = Section("Sweep", [ranking], saved(sweep.charts(study.options, palette)))

    families = {cell.family: Section(study.options.name(cell.family)) for cell in study.cells}
    for cell in study.cells:
        families[cell.family].tables.append(summary_tables.family(study, cell))
    if len(study.cells) <= MOST_PANELS:
        for cell in study.cells:
            families[cell.family].pictures += close_ups([cell], str(cell))
    else:  # a file costs more than a panel, and a paper has no room for fifty
        sections["Sheets"] = Section("Sheets")
        for number, start in enumerate(range(0, len(study.cells), MOST_PANELS), 1):
            cells = study.cells[start : start + MOST_PANELS]
            sheets = close_ups(cells, f"sheet {number}")
            sections["Sheets"].pictures += sheets
            for cell in cells:
                families[cell.family].links |= {sheet.title: sheet.name for sheet in sheets}
    return list(sections.values()), list(families.values())

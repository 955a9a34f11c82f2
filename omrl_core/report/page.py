"""index.html: one page with every table and figure inside it."""

import base64
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from omrl_core.report.canvas import DPI, Chart
from omrl_core.report.outputs import slug
from omrl_core.report.series import on_other_data
from omrl_core.report.study import Study
from omrl_core.report.table import Best, Table, parts
from omrl_core.report.wording import span

PIXELS_AN_INCH = 120


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    width: int
    height: int
    png: str

    @classmethod
    def saved(cls, chart: Chart, folder: Path) -> "Picture":
        chart.save(folder)
        png = base64.b64encode((folder / f"{chart.name}.png").read_bytes()).decode()
        width, height = (
            round(x * min(DPI, PIXELS_AN_INCH)) for x in chart.figure.get_size_inches()
        )
        return cls(chart.name, chart.title, chart.caption, width, height, png)


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # to pictures in other sections, by title


def selection(study: Study) -> dict[str, str]:
    """What was run, in brief."""
    runs, records = study.runs, study.results.records
    families = list(dict.fromkeys(study.options.name(cell.family) for cell in study.cells))
    commits = [
        str(record["commit"])[:12] + (" with uncommitted changes" if record.get("dirty") else "")
        for record in records
        if record.get("commit")
    ]

    def recorded(key: str) -> str:
        return span(str(record[key]) for record in records if key in record)

    facts = {
        "Suite": recorded("suite"),
        "Preset": span(runs["preset"]) or recorded("preset"),
        "Families": ", ".join(families) if len(families) <= 6 else str(len(families)),
        "Data": ", ".join(study.by_quality),
        "Algorithms": ", ".join(study.series),
        "Seeds": span(runs.groupby(["family", "quality", "series"]).size()) or recorded("seeds"),
        "Task seed": ", ".join(map(str, sorted(set(runs["task_seed"])))) or recorded("task_seed"),
        "Data seed": span(runs["data_seed"]),
        "Data preset": span(runs["data_preset"]) if len(on_other_data(runs)) else "",
        "Collector": span(runs["collector"]),
        "Transitions per training task": span(runs["transitions"]) or "not recorded",
        "Training steps": span(runs["train_steps"]),
        "Commit": span(commits) or "not recorded",
    }
    return {name: value for name, value in facts.items() if value}


def render(study: Study, sections: list[Section], families: list[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("omrl_core.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(slug=slug, parts=parts)
    environment.tests["best"] = lambda value: isinstance(value, Best)
    return environment.get_template("page.html").render(
        facts=selection(study),
        notes=study.notes,
        sections=[section for section in sections if section.tables or section.pictures],
        families=families,
    )

"""The section of a report that each paper gets."""

from collections.abc import Iterable
from itertools import chain

from omrl_core.report.canvas import Chart
from omrl_core.report.curves import Adaptation
from omrl_core.report.papers import (
    gcc_figures,
    gcc_tables,
    retro_claims,
    retro_figures,
    retro_tables,
)
from omrl_core.report.study import Study
from omrl_core.report.table import Table
from omrl_core.report.training import Training


def tables(study: Study) -> dict[str, Iterable[Table]]:
    under_gcc = study.part(study.every_run[study.every_run["protocol"] != "retro"], "test")
    return {
        "GCC": gcc_tables.tables(under_gcc) if study.as_published else (),
        "RETRO": chain(retro_tables.tables(study), retro_claims.tables(study)),
    }


def charts(adaptation: Adaptation, training: Training) -> dict[str, Iterable[Chart]]:
    return {"GCC": gcc_figures.charts(adaptation), "RETRO": retro_figures.charts(training)}

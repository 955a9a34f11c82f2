"""The direction of imports, and that nothing a stage imports can change unnoticed."""

import json
import subprocess
import sys

import pytest
from ruamel.yaml import YAML
from workspaces import ROOT

from pipeline.planning import sources

STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
SIMULATORS = {"gymnasium", "metaworld", "mujoco"}


def modules(folder):
    paths = (path.relative_to(ROOT).with_suffix("") for path in (ROOT / folder).rglob("*.py"))
    return [".".join(path.parts) for path in paths if not path.name.startswith("__")]


def reached(entries):
    """Every module that these import, directly or not, and the libraries that those name."""
    found = sources.closure(entries, ROOT / "lab")
    libraries = {
        name.partition(".")[0]
        for module, path in found.items()
        for name in sources._imports(path, module.rpartition(".")[0] or module)
    }
    return {".".join(module.split(".")[:2]) for module in found} | libraries


@pytest.mark.parametrize(("entries", "forbidden"), [
    (modules("omrl_core"), {"pipeline", "omrl_pipeline", "dvc", "lab"}),
    (
        [*modules("omrl_core/learners"), *modules("omrl_core/objectives"), "pipeline.stages.train"],
        {"omrl_core.envs", "omrl_core.collect", "omrl_core.adapt", "minari", *SIMULATORS},
    ),
    (
        [*modules("omrl_core/adapt"), *modules("omrl_core/agents"), "pipeline.stages.evaluate"],
        {"omrl_core.learners", "omrl_core.objectives", "omrl_core.backbones", "omrl_core.collect"},
    ),
    (modules("omrl_core/compute"), {"omrl_core.agents", "omrl_core.data", "omrl_core.envs"}),
    (modules("omrl_core/envs"), {"torch", "omrl_core.data", "omrl_core.collect"}),
    ([*modules("omrl_core/report"), "pipeline.report"], {"torch", "minari", *SIMULATORS}),
], ids=["library", "training", "evaluation", "compute", "envs", "report"])  # fmt: skip
def test_imports_point_one_way(entries, forbidden):
    assert not reached(entries) & forbidden


def uncovered(stage, entries):
    deps = [ROOT / dep for dep in STAGES[stage]["deps"]]
    paths = sources.closure(entries, ROOT / "lab").values()
    return [p for p in paths if p.stat().st_size and not any(map(p.is_relative_to, deps))]


def test_plan_depends_on_all_the_code_that_it_fingerprints():
    library = [module for module in modules("omrl_core") if ".report" not in module]
    entries = set(library) - {"omrl_core.api", "omrl_core.checks", "omrl_core.video"}
    entries |= {*modules("pipeline/stages"), "pipeline.planning.plan", "pipeline.running.stage"}
    assert uncovered("plan", entries) == []


def test_the_report_depends_on_all_the_code_that_it_imports():
    assert uncovered("report", ["pipeline.report"]) == []


@pytest.mark.parametrize("entry", [*modules("pipeline/stages"), "omrl_core.collect.shared_sac"])
def test_a_fingerprint_covers_what_python_really_imports(entry):
    script = f"import json, sys, {entry}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    ours = {name for name in loaded if name.startswith(("omrl_core", "pipeline"))}
    assert entry in ours and ours <= set(sources.closure([entry], ROOT / "lab"))

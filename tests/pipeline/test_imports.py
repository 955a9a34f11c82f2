"""The direction of imports, and that nothing a stage imports can change unnoticed."""

import json
import subprocess
import sys

import pytest
from workspaces import ROOT

from pipeline.planning.sources import Sources

SOURCES = Sources(ROOT / "lab")
SIMULATORS = {"gymnasium", "metaworld", "mujoco"}


def modules(folder):
    paths = (path.relative_to(ROOT).with_suffix("") for path in (ROOT / folder).rglob("*.py"))
    return [".".join(path.parts) for path in paths if not path.name.startswith("__")]


def reached(entries):
    """Every module that these import, directly or not, and the libraries that those name."""
    found = SOURCES.closure(entries)
    libraries = {n.partition(".")[0] for path in found.values() for n in SOURCES.read[path].imports}
    ours = (module for module in found if not module.endswith(("catalogue", ".collect")))  # names
    return {".".join(module.split(".")[:2]) for module in ours} | libraries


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


@pytest.mark.slow
@pytest.mark.parametrize("entry", [*modules("pipeline/stages"), "omrl_core.collect.shared_sac"])
def test_a_fingerprint_covers_what_python_really_imports(entry):
    script = f"import json, sys, {entry}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    ours = {name for name in loaded if name.startswith(("omrl_core", "pipeline"))}
    assert entry in ours and ours <= set(SOURCES.closure([entry]))

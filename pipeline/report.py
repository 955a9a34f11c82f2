"""The report stage: gather the results that the plan names, and write reports/."""

import json
import math
import platform
import shutil
import subprocess
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from omrl_core.errors import OmrlError
from omrl_core.report import build
from omrl_core.report.csv_files import Cells
from omrl_core.report.formats import read_scores, read_side, side_of
from omrl_core.report.results import Results
from omrl_core.report.series import check_rows

PLAN = Path("data/plan/report.json")
REPORTS = Path("reports")
PACKAGES = "omrl torch numpy gymnasium mujoco metaworld minari dvc pandas matplotlib"
# A run rewrites the first three, and its record holds the whole of params.yaml.
NOT_CODE = ("reports", "data", "dvc.lock", "params.yaml")


def run() -> list[Path]:
    if not PLAN.is_file():
        raise OmrlError(f"{PLAN} is missing. Run `dvc repro` in the workspace's root.")
    results = gather(json.loads(PLAN.read_text(encoding="utf-8")))
    draft = REPORTS / ".staged-report"
    shutil.rmtree(draft, ignore_errors=True)  # a killed run's
    draft.mkdir(parents=True)
    try:
        build.write(results, draft)
        outputs = [REPORTS / path.name for path in draft.iterdir()]
        for output in outputs:
            if output.is_dir():
                shutil.rmtree(output)
            (draft / output.name).replace(output)
    finally:
        shutil.rmtree(draft)
    print(f"Wrote {REPORTS / 'index.html'} and {REPORTS / 'table.md'}")
    return outputs


def gather(plan: dict[str, Any]) -> Results:
    def files(name: str) -> list[Path]:
        runs = [run for run in plan["runs"] if run["results"]]
        if name == "embeddings.csv":  # large, and only one seed's are pictured
            runs = [run for run in runs if run["seed"] == 0]
        paths = (Path(run["results"], name) for run in runs)
        return [path for path in paths if path.is_file() and path.stat().st_size]

    scores = read_scores(files("scores.csv"))
    check_rows(scores)
    kinds = ("adaptation", "curves", "embeddings", "paths")
    sides = {kind: read_side(kind, files(f"{kind}.csv")) for kind in kinds}
    sides |= _training_logs(plan)
    seconds = float(sides["costs"]["seconds"].sum())
    return replace(Results.of(scores, sides), records=[_record(plan, seconds)])


def _training_logs(plan: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Each learner's cost and representation shift, under one of the algorithms that use it."""
    costs, shifts = [], []
    by_folder = {run["logs"]: run for run in sorted(plan["runs"], key=lambda r: bool(r["results"]))}
    for folder, run in by_folder.items():
        key = {name: run[name] for name in ("family", "quality", "algo", "seed", "learner")}
        key |= {"preset": plan["preset"], "task_seed": plan["task_seed"]}
        if (path := Path(folder) / "cost.json").is_file():
            costs.append(key | json.loads(path.read_text(encoding="utf-8")))
        if (path := Path(folder) / "training.csv").is_file() and path.stat().st_size:
            log = Cells([path], ("step", "metric", "value"), ()).columns
            shifts += [
                key | {"step": int(step), "shift": float(value)}
                for step, metric, value in zip(*log.values(), strict=True)
                if metric == "representation_shift" and math.isfinite(float(value))
            ]
    return {"costs": side_of("costs", costs), "shift": side_of("shift", shifts)}


def _record(plan: dict[str, Any], training_seconds: float) -> dict[str, Any]:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    commit = _git("rev-parse", "HEAD")
    changed = _git("status", "--porcelain", "-uno", "--", ".", *(f":!{path}" for path in NOT_CODE))
    return {
        **{key: plan[key] for key in ("suite", "preset", "task_seed", "seeds")},
        "commit": commit,
        "dirty": bool(changed),
        "notes": plan["notes"],
        "params": plan["params"],
        "versions": {"python": platform.python_version()}
        | {name: installed[name] for name in PACKAGES.split() if name in installed},
        "hardware": {
            "processor": _processor(),
            "cores": psutil.cpu_count(),
            "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
            "system": f"{platform.system()} {platform.machine()}",
        },
        "compute": {"training_seconds": round(training_seconds, 1)},
    }


def _git(*arguments: str) -> str | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8").splitlines() if info.is_file() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.processor())

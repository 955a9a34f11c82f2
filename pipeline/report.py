"""The report stage: gather the results that the plan names, and write reports/."""

import json
import platform
import shutil
import subprocess
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from omrl_core.errors import OmrlError
from omrl_core.report import build, csv_files, options, terminal
from omrl_core.report.formats import SCORE_COLUMNS, SIDE_FILES, TEXTS, typed
from omrl_core.report.results import Results
from omrl_core.report.series import check_rows
from omrl_core.report.study import Study
from omrl_core.report.sweep import Sweep
from omrl_core.report.version import FORMAT

PLAN = Path("data/plan/report.json")
RANKING, WINNER = Path("data/results/sweep.csv"), Path("data/results/sweep.yaml")
REPORTS = Path("reports")
PACKAGES = "omrl torch numpy gymnasium mujoco metaworld minari dvc pandas matplotlib"
# A run rewrites the first three, and its record holds the whole of params.yaml.
NOT_CODE = ("reports", "data", "dvc.lock", "params.yaml")
MOST_PRINTED = 20  # of a sweep's settings


def run() -> list[Path]:
    if not PLAN.is_file():
        raise OmrlError(f"{PLAN} is missing. Run `dvc repro` in the workspace's root.")
    plan = json.loads(PLAN.read_text(encoding="utf-8"))
    study = Study(gather(plan), options.parse(plan.get("report")))
    sweep = Sweep.of(study.results.records)
    draft = REPORTS / ".staged-report"
    shutil.rmtree(draft, ignore_errors=True)  # a killed run's
    draft.mkdir(parents=True)
    try:
        build.write(study, draft)
        sweep.save(draft / "sweep.csv")
        outputs = [REPORTS / path.name for path in draft.iterdir()]
        for output in outputs:
            if output.is_dir():
                shutil.rmtree(output)
            (draft / output.name).replace(output)
    finally:
        shutil.rmtree(draft)
    print(terminal.headline(study))
    if sweep.settings:
        ranking = sweep.table(study.options)
        best = [row for row in ranking.rows if int(str(row[1])) <= MOST_PRINTED]
        print(f"\n{terminal.plain(replace(ranking, rows=best))}\n")
        print(WINNER.read_text(encoding="utf-8"))
    print(f"Wrote {REPORTS / 'index.html'} and {REPORTS / 'table.md'}")
    return outputs


def gather(plan: dict[str, Any]) -> Results:
    def rows(name: str) -> pd.DataFrame:
        runs = [run for run in plan["runs"] if run["results"]]
        if name == "embeddings":  # large, and only one seed's are pictured
            runs = [run for run in runs if run["seed"] == 0]
        paths = (Path(run["results"], f"{name}.csv") for run in runs)
        return csv_files.read_own(filter(_written, paths), TEXTS)

    scores = typed(rows("scores"), SCORE_COLUMNS).assign(format=FORMAT)
    check_rows(scores)
    found = {kind: rows(kind) for kind in ("adaptation", "curves", "embeddings", "paths")}
    found |= _training_logs(plan)
    sides = {kind: typed(found[kind], layout.columns) for kind, layout in SIDE_FILES.items()}
    seconds = float(sides["costs"]["seconds"].sum())
    sweep = Sweep.read(RANKING, plan["sweep"]) if plan.get("sweep") else Sweep()
    return replace(Results.of(scores, sides), records=[_record(plan, seconds) | sweep.stored()])


def _written(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _training_logs(plan: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Each learner's cost, losses and representation shift, under one of its algorithms."""
    shown = options.parse(plan.get("report")).algos
    order = sorted(plan["runs"], key=lambda r: (bool(r["results"]), r["algo"] in shown, r["algo"]))
    costs, keys, paths = [], [], []
    for folder, run in {run["logs"]: run for run in order}.items():
        key = {name: run[name] for name in ("family", "quality", "algo", "seed", "learner")}
        key |= {name: plan[name] for name in ("preset", "task_seed")}
        key["data_seed"] = run.get("data_seed", 0)
        if (path := Path(folder, "cost.json")).is_file():
            costs.append(key | json.loads(path.read_text(encoding="utf-8")))
        if _written(path := Path(folder, "training.csv")):
            keys.append(key)
            paths.append(path)
    logs = {"costs": pd.DataFrame(costs), "shift": pd.DataFrame(), "losses": pd.DataFrame()}
    if paths:
        log = csv_files.read_own(paths, TEXTS)
        log = log[np.isfinite(log["value"].astype(float))].join(pd.DataFrame(keys), on="file")
        shift = log["metric"] == "representation_shift"
        logs |= {"shift": log[shift].rename(columns={"value": "shift"}), "losses": log[~shift]}
    return logs


def _record(plan: dict[str, Any], training_seconds: float) -> dict[str, Any]:
    installed = {
        name: package.version
        for name in PACKAGES.split()
        for package in list(metadata.distributions(name=name))[:1]
    }
    commit = _git("rev-parse", "HEAD")
    changed = _git("status", "--porcelain", "-uno", "--", ".", *(f":!{path}" for path in NOT_CODE))
    return {
        **{key: plan[key] for key in ("suite", "preset", "task_seed", "seeds")},
        "commit": commit,
        "dirty": bool(changed),
        "notes": plan["notes"],
        "params": plan["params"],
        "versions": {"python": platform.python_version()} | installed,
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

"""A copy of the project in a temporary folder, driven through the real `dvc` and `omrl`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
COPIED = [
    *("omrl_core", "pipeline", "lab", "params.yaml", "dvc.yaml", "requirements.lock"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".dvc/plots"),
    "data/imported/README.md",
]
STAGES = "plan", "collect", "publish", "split", "train", "evaluate", "report"
IN_TURN = """
import runpy, sys
for stage in sys.argv[1:]:
    sys.argv[1:] = [stage]
    runpy.run_module("pipeline", run_name="__main__")
"""


class Workspace:
    def __init__(self, path, keep=None, source=ROOT, **params):
        """`keep` lists the algorithms to leave in params.yaml, and selects them."""
        self.path = path
        for name in COPIED:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            if (source / name).is_dir():
                junk = shutil.ignore_patterns("__pycache__")
                shutil.copytree(source / name, path / name, symlinks=True, ignore=junk)
            else:
                shutil.copy(source / name, path / name)
        dropped = re.compile("MINARI|OMRL|DVC|PYTHONDONTWRITEBYTECODE")
        self.env = {k: v for k, v in os.environ.items() if not dropped.match(k)} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DVC_SITE_CACHE_DIR": str(path / ".dvc/tmp/site"),
        }
        self.set(**{"suite": "smoke", **(self.only(keep) if keep else {}), **params})
        self.run("git", "init", "-q")
        self.run("git", "config", "user.name", "test")
        self.run("git", "config", "user.email", "test@localhost")
        self.run("git", "-c", "core.compression=0", "add", "-A")
        self.run("git", "commit", "-qm", "Start")

    def only(self, keep):
        """The parameters that select these algorithms and drop the others."""
        params = self.params()
        algos = {name: params["algos"][name] for name in keep}
        learners = {algo["learner"]: params["learners"][algo["learner"]] for algo in algos.values()}
        return {"algos": algos, "learners": learners, "algo": "+".join(keep)}

    def params(self):
        return YAML(typ="safe").load(self.path / "params.yaml")

    def set(self, **params):
        YAML(typ="safe").dump(self.params() | params, self.path / "params.yaml")

    def append(self, file, text):
        with (self.path / file).open("a") as out:
            out.write(text)

    def run(self, *command, ok=True):
        done = subprocess.run(command, cwd=self.path, env=self.env, text=True, capture_output=True)
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stage(self, *names, ok=True):
        """Some stages without DVC, and in one process, which imports torch only once."""
        return self.run("python", "-c", IN_TURN, *names, ok=ok)

    def compute(self):
        """Every stage but the report. Returns how many jobs each computed."""
        self.stage("plan")  # apart, for it imports the user's code, which jobs must see loading
        return jobs_run(self.stage(*STAGES[1:-1]))

    def forget(self, store):
        """Use an empty job store, and leave nothing to refill it from."""
        self.env["OMRL_STORE"] = str(store)
        shutil.rmtree(self.path / "data/receipts", ignore_errors=True)

    def results(self, algo):
        files = sorted(self.path.glob(f"data/results/{algo}/**/scores.csv"))
        return pd.concat(map(pd.read_csv, files))

    def scores(self):
        return pd.read_csv(self.path / "reports/scores.csv")

    def contents(self, pattern):
        files = {p: p.read_bytes() for p in self.path.glob(pattern) if p.is_file()}
        assert files
        return {path.relative_to(self.path): content for path, content in files.items()}


def blocks(page, language):
    """The code blocks of one language in a page of the manual."""
    return re.findall(f"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)


def stages_run(output):
    return set(re.findall(r"Running stage '(.+?)'", output))


def jobs_run(output):
    """How many jobs each stage computed, where it computed any."""
    return {
        stage: int(n)
        for stage, n in re.findall(r"(\w[\w ]*): ([1-9]\d*) of \d+ jobs to run", output)
    }

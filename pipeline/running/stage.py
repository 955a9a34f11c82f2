"""Running one stage: compute the jobs that the store lacks, then link all into the workspace."""

import json
import shutil
from pathlib import Path

from omrl_core.errors import OmrlError

PLAN = Path("data/plan")


def run(name: str) -> list[Path]:
    plan = json.loads((PLAN / f"{name}.json").read_bytes())
    folders = [Path(folder) for folder in plan["folders"]]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    if plan["jobs"]:
        _run_jobs(name, plan["jobs"])
    else:
        print("Not selected: nothing to do.")
    for folder in folders:
        if not any(folder.iterdir()):  # DVC does not restore an empty folder
            (folder / "empty").touch()
    return folders


def _run_jobs(name: str, planned: list[dict]) -> None:
    from omrl_core.files import link, sha256

    from ..stages.work import NOTES
    from .job import Job
    from .pool import compute
    from .store import Store

    jobs, store = [Job(**job) for job in planned], Store()
    paths = {path for job in jobs for path in job.inputs.values()}
    if absent := sorted(path for path in paths if not Path(path).is_file()):
        raise OmrlError(f"{absent[0]} is missing. Run `dvc repro` to rebuild it.")
    digests = {path: sha256(Path(path)) for path in paths}
    keyed = [(job.key(digests), job) for job in jobs]
    for key, job in keyed:
        if damaged := store.damaged(key):
            print(f"{damaged[0]} is damaged, so {job.label} runs again.")
            store.remove(key)
    missing = {key: job for key, job in keyed if store.files(key) is None}
    title = name.replace("/", "@")
    print(f"{title}: {len(missing)} of {len(jobs)} jobs to run", flush=True)
    cluster = json.loads((PLAN / "cluster.json").read_bytes())  # no stage depends on where it runs
    if failures := compute(missing, store, title, cluster):
        listed = "".join(f"\n  {failure}" for failure in failures)
        raise OmrlError(f"{len(failures)} job(s) of {title} failed; the rest are kept.{listed}")
    for key, job in keyed:
        for file in store.files(key) or {}:
            if file == NOTES:
                print((store.folder(key) / file).read_text(encoding="utf-8"))
            elif place := job.place(file):
                link(store.folder(key) / file, place)

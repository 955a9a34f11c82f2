"""Prompt-DT: `<env>-<task>-<quality>.pkl`, a pickled list with a dictionary per episode."""

import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core.data.dataset import Dataset
from omrl_core.data.formats import columns, macaw, pickles, sources, task_file, vector_envs
from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Rows, Task, by_task
from omrl_core.errors import OmrlError

_NAME = re.compile(r"(?P<env>.+?)-(?P<task>[0-9]+)-(?P<prompt>prompt-)?(?P<quality>.+)\.\w+")
_WRITTEN = ("obs", "next_obs", "actions", "rewards", "terminals", "timeouts")


def read(path: Path, options: Options, log: Log) -> Iterator[Task]:
    files = [path] if path.is_file() else _files(path, options, log)
    described = [_description(file) for file in files]
    for file, description in zip(files, described, strict=True):
        episodes = pickles.load(file)
        if not (isinstance(episodes, list) and {type(one) for one in episodes} == {dict}):
            raise OmrlError(
                f"{file} is not a list with a dictionary per episode. Check --format, or move the "
                "file away."
            )
        pieces = {}
        for i, episode in enumerate(episodes):
            pieces[f"{file}: episode {i}"], _ = columns.read(_table(episode, file, i), log)
        places = {name: f"{file}: '{key}'" for name, key in columns.KEYS.items()}
        vector = None
        if description and not options.tasks:
            vector = task_file.vector(pickles.load(description), description)
        rows = vector_envs.without_resets(Rows.join(pieces), log)
        yield Task(file.name, rows, vector, places, may_be_shifted=True, episodic=True)


def _table(episode: dict[Any, Any], file: Path, number: int) -> columns.Table:
    keys = [key for key in episode if isinstance(key, str)]

    def place(key: str) -> str:
        return f"{file}: '{key}' of episode {number}"

    def get(key: str) -> Any:
        if key not in episode:
            raise OmrlError(f"{place(key)} is missing. It holds {', '.join(keys) or 'nothing'}.")
        return episode[key]

    return columns.Table(keys, get, place)


def _files(path: Path, options: Options, log: Log) -> list[Path]:
    pattern, expected = r"(?!config_).*\.(pkl|pickle)", "the folder with a pickle per task"
    files = sources.task_paths(path, pattern, expected)
    named = {file: match for file in files if (match := _NAME.fullmatch(file.name))}
    if len(named) == len(files):
        data = {file: match for file, match in named.items() if not match["prompt"]} or named
        for part, remedy in ("env", "Import one at a time."), ("quality", "Choose with --quality."):
            found = sorted({match[part] for match in data.values()})
            if part == "quality":
                chosen = {
                    f: m for f, m in data.items() if _spelt(m[part]) == _spelt(options.quality)
                }
                data = chosen or data
            if len({match[part] for match in data.values()}) > 1:
                raise OmrlError(f"{files[0].parent} holds {' and '.join(found)} data. {remedy}")
        log.note(f"The {next(iter(data.values()))['quality']} files were read.")
        log.counts["Files of prompts or of other qualities, left out: {}"] += len(files) - len(data)
        files = list(data)
    if numbers := sources.series(files):
        sources.check_series(files, numbers, options)
    return files


def _spelt(quality: str | None) -> str:
    return (quality or "").strip().lower().replace("_", "-")


def _description(file: Path) -> Path | None:
    """The task's pickle: beside the data, or in the authors' `config` folder next to `data`."""
    if not (match := _NAME.fullmatch(file.name)):
        return None
    name, folder = f"config_{match['env']}_task{match['task']}.pkl", file.resolve().parent
    places = file.parent / name, folder.parent.parent / "config" / match["env"] / name
    return next((place for place in places if place.is_file()), None)


def write(dataset: Dataset, path: Path, log: Log) -> None:
    path.mkdir()
    env, quality = dataset.meta.family.replace("-", "_"), dataset.meta.quality
    for i, (rows, vector) in enumerate(by_task(dataset)):
        spans = np.split(np.arange(len(rows.obs)), np.flatnonzero(rows.ends)[:-1] + 1)
        episodes = [{columns.KEYS[n]: getattr(rows, n)[span] for n in _WRITTEN} for span in spans]
        (path / f"{env}-{i}-{quality}.pkl").write_bytes(pickle.dumps(episodes, 4))
        if vector:
            description = macaw.description(dataset.meta.family, vector)
            (path / f"config_{env}_task{i}.pkl").write_bytes(description)
    log.note(
        "No prompt files were written. Prompt-DT also loads <env>-<task>-prompt-<quality>.pkl."
    )

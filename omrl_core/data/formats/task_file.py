"""Task parameters, as people keep them: CSV or plain text, JSON, YAML, .npy or a pickle."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError

from omrl_core.data.formats import pickles, task_table
from omrl_core.data.limits import MAX_WIDTH
from omrl_core.errors import OmrlError

BESIDE = "task.npy"  # in an exported task's folder: its exact parameters, or none
MAX_BYTES = 10 * 2**20


def read(path: Path, names: Sequence[str]) -> list[list[float]]:
    """A vector for each of the tasks whose files or folders have these names."""
    entries = _entries(path)
    if isinstance(entries, dict) and len(entries) == 1:
        (entries,) = entries.values()  # {"tasks": [...]}, or the one task's only field
    if isinstance(entries, np.ndarray):
        entries = entries.tolist()
    if isinstance(entries, dict):
        one_task = len(names) == 1 and not any(_is_label(key, names[0]) for key in entries)
        entries = [entries] if one_task else _ordered(path, entries, names)
    nested = isinstance(entries, list) and any(
        isinstance(e, list | dict | np.ndarray) for e in entries
    )
    if not isinstance(entries, list) or (len(names) == 1 and not nested):
        entries = [entries]
    if len(entries) == 1 < len(names) and isinstance(entries[0], list):
        (entries,) = entries  # a number per task, all on one line
    if all(isinstance(entry, dict) for entry in entries) and entries:
        entries = _records(path, entries, names)
    if len(entries) != len(names):
        raise OmrlError(
            f"{path} lists {len(entries)} tasks, and the data hold {len(names)} "
            f"({_some(names)}). Give one row for each, in that order."
        )
    vectors = [vector(entry, f"{path}, task {n}") for entry, n in zip(entries, names, strict=True)]
    return same_size(vectors, [f"{path}, task {name}" for name in names])


def same_size(vectors: list[list[float]], places: Sequence[str]) -> list[list[float]]:
    for found, place in zip(vectors, places, strict=True):
        if len(found) != len(vectors[0]):
            raise OmrlError(
                f"{place} has {len(found)} task parameters, and the first task has "
                f"{len(vectors[0])}. Every task needs the same number."
            )
    return vectors


def vector(value: Any, place: object) -> list[float]:
    """The numbers in a task's description, in order: [{"goal": [1, 2]}] gives [1.0, 2.0]."""

    def numbers(node: Any, depth: int = 0) -> Iterator[float]:
        node = node.tolist() if isinstance(node, np.ndarray | np.generic) else node
        if isinstance(node, dict | list) and len(node) and depth < 8:
            for child in node.values() if isinstance(node, dict) else node:
                yield from numbers(child, depth + 1)
        elif type(node) in (int, float) and abs(node) < 1e30:
            yield float(node)
        else:
            shown = repr(node)[:60] if not isinstance(node, dict | list) else "this entry"
            raise OmrlError(f"{place}: {shown} is not a finite number. A task is numbers alone.")

    found = [number for number, _ in zip(numbers(value), range(MAX_WIDTH + 1), strict=False)]
    if len(found) > MAX_WIDTH:
        raise OmrlError(f"{place} has over {MAX_WIDTH:,} task parameters. Check the file.")
    return found


def beside(folder: Path) -> list[float] | None:
    if not (folder / BESIDE).exists():
        return None
    values = pickles.load(folder / BESIDE)
    return vector(values, folder / BESIDE) if np.size(values) else None


def put_beside(folder: Path, values: Sequence[float] | None) -> None:
    np.save(folder / BESIDE, np.array(values or [], float))


def _entries(path: Path) -> Any:
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OmrlError(f"{path} is over {MAX_BYTES >> 20} MB, too large for a list of tasks.")
        if suffix in (".npy", ".pkl", ".pickle"):
            return pickles.load(path)
        text = path.read_text(encoding="utf-8-sig")
        if suffix == ".json":
            return json.loads(text)
        if suffix in (".yaml", ".yml"):
            return YAML(typ="safe").load(text)
        return task_table.parse(path, text)
    except OSError as error:
        raise OmrlError(f"Cannot read {path}: {error.strerror}. Check --tasks.") from None
    except UnicodeDecodeError:
        raise OmrlError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (ValueError, YAMLError, csv.Error, RecursionError) as error:
        raise OmrlError(f"{path} cannot be parsed: {error}. Correct it.") from None


def _records(path: Path, records: list[dict], names: Sequence[str]) -> list[Any]:
    """Each record's values in the first one's order, without a field that only labels it."""
    fields = list(records[0])
    if any(record.keys() != records[0].keys() for record in records):
        raise OmrlError(f"{path}: some tasks have other fields than the first. Make them match.")
    labels = [
        field
        for field in fields
        if len(fields) > 1 and field in task_table.LABELS and type(records[0][field]) in (int, str)
    ]
    values = [[record[field] for field in fields if field not in labels] for record in records]
    if not labels:
        return values
    labelled = {
        str(record[labels[-1]]): entry for record, entry in zip(records, values, strict=True)
    }
    if len(labelled) < len(records):
        raise OmrlError(f"{path}: a value of '{labels[-1]}' is listed twice. Keep one.")
    return _ordered(path, labelled, names)


def _is_label(key: object, name: str) -> bool:
    return str(key).isdecimal() or key in (name, name.rpartition(".")[0])


def _ordered(path: Path, labelled: dict[Any, Any], names: Sequence[str]) -> list[Any]:
    """Entries labelled with the tasks' names, or with numbers, in the tasks' order."""
    by_label = {str(label): entry for label, entry in labelled.items()}
    if all(label.isdecimal() for label in by_label):
        return [by_label[label] for label in sorted(by_label, key=int)]
    ordered = []
    for name in names:
        label = name if name in by_label else name.rpartition(".")[0]
        if label not in by_label:
            raise OmrlError(
                f"{path} has no entry for {name}. Label tasks by number or by the names of their "
                f"files ({_some(names)}), or list them unlabelled in that order."
            )
        ordered.append(by_label[label])
    return ordered


def _some(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) < 5 else [*names[:3], "...", names[-1]])

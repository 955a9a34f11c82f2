"""A stored dataset in words: the text of `omrl dataset info`, and the card that is published."""

import json
import re
from statistics import fmean
from typing import Any

from omrl_core.data.header import Header

SPLIT_ADVICE = (
    "Train only on the episodes whose `options.set` is `train`: the others belong to the "
    "benchmark's test tasks."
)
_TRAINING_EPISODES = """\
    import minari

    data = minari.load_dataset("{id}")
    labels = data.storage.get_episode_metadata(data.episode_indices)
    kept = [label["options"]["set"] == "train" for label in labels]
    train = minari.MinariDataset(data.storage, data.episode_indices[kept])"""
_IMPORT_KEYS = ("notes", "rows", "unused_rows", "task_sources", "expert_reference")
_OWN_ROWS = (
    "collector",
    "data_preset",
    "format",
    "source",
    "simulators",
    "task_seed",
    "data_seed",
    "action_noise",
)


def facts(id: str, header: Header, unscored: str | None) -> dict[str, str]:
    """`unscored` is why results get no score, if they get none."""
    meta, spec, counts = header.meta, header.spec, header.task_episodes
    mean = fmean(header.returns, counts)
    each = f"{min(counts):,}" + (f" to {max(counts):,}" if max(counts) > min(counts) else "")
    lowest, highest = min(header.returns), max(header.returns)
    rows = {
        "Id": id,
        "Tasks": f"{len(counts):,}" + ("" if meta.tasks else " (parameters unknown)"),
        "Episodes": f"{header.episodes:,} ({each} per task)",
        "Steps": f"{header.steps:,} (mean {header.steps / header.episodes:,.1f} per episode)",
        "Horizon": str(spec.horizon),
        "Sizes": f"observation {spec.obs}, action {spec.act}",
        "Mean return": f"{mean:.2f} (tasks: {lowest:.2f} to {highest:.2f})",
    }
    if meta.families:
        rows["Families"] = ", ".join(dict.fromkeys(meta.families))
    if meta.sets:
        rows["Split"] = (
            f"{meta.sets.count('train')} training and {meta.sets.count('test')} test tasks"
        )
    for name, returns in ("Expert", meta.expert_returns), ("Random", meta.random_returns):
        if returns and not unscored:
            rows[f"{name} reference"] = f"{fmean(returns):.2f}"
    if "Expert reference" in rows and (origin := meta.provenance.get("expert_reference")):
        rows["Expert reference"] += f" ({origin})"
    if unscored and meta.environment:
        rows["Score"] = f"none: {unscored}"
    if header.dense_rewards:
        rows["Rewards"] = "sparse, with the dense ones beside them"
    rows["Environment"] = meta.environment or "none named: it trains, but cannot be evaluated"
    made = {key: value for key, value in meta.provenance.items() if key not in _IMPORT_KEYS}
    if "task_seed" in made:
        made.setdefault("data_seed", 0)  # collectors record only the others
    for key in _OWN_ROWS:
        if key in made:
            rows[key.replace("_", " ").capitalize()] = _words(made.pop(key))
    if made:
        rows["Settings"] = _words(dict(sorted(made.items())))
    rows["Checksum"] = header.checksum
    return {name: _printable(value) for name, value in rows.items()}


def import_notes(header: Header) -> list[str]:
    """How the source's rows were used, for an imported dataset."""
    rows, unused, notes = map(header.meta.provenance.get, ("rows", "unused_rows", "notes"))
    if not (isinstance(rows, int) and isinstance(unused, dict) and isinstance(notes, list)):
        return []
    lines = [f"Rows: {rows:,} read, {header.steps:,} used, {rows - header.steps:,} unused."]
    lines += [f"Unused rows that {reason}: {count}" for reason, count in unused.items()]
    return [_printable(str(line)) for line in lines + notes]


def task_table(header: Header) -> list[list[str]]:
    """A row of titles, then a row per task."""
    meta = header.meta
    columns: dict[str, Any] = {
        "Task": meta.task_ids,
        "Set": meta.sets,
        "Family": meta.families,
        "Episodes": header.task_episodes,
        "Mean return": [f"{value:.2f}" for value in header.returns],
        "Parameters": [_parameters(vector) for vector in meta.tasks or []],
        "Source": meta.provenance.get("task_sources"),
    }
    count = len(meta.task_ids)
    shown = {k: v for k, v in columns.items() if isinstance(v, list) and len(v) == count}
    rows = zip(*shown.values(), strict=True)
    return [list(shown), *([_printable(str(cell)) for cell in row] for row in rows)]


def text(id: str, header: Header, unscored: str | None, tasks: bool = True) -> str:
    blocks = [_aligned([list(item) for item in facts(id, header, unscored).items()])]
    if tasks:
        blocks.append(_aligned(task_table(header)))
    if notes := import_notes(header):
        blocks.append("\n".join(notes))
    return "\n\n".join(blocks)


def markdown(id: str, header: Header, unscored: str | None, licence: str, remote: str) -> str:
    rows = facts(id, header, unscored) | {"Licence": _printable(licence)}
    notes = "".join(f"- {_escaped(note)}\n" for note in import_notes(header))
    blocks = [
        f"# {id}",
        "Multi-task data for offline meta-reinforcement learning, in Minari's format. "
        "Each episode's task is `options.task` in its metadata.",
        f"    omrl dataset download {id} --remote {remote} --checksum {header.checksum}",
        "Minari's own download needs the remote in `MINARI_REMOTE`, even if the id names it:",
        f"    MINARI_REMOTE={remote} minari download {id}",
        *([SPLIT_ADVICE, _TRAINING_EPISODES.format(id=id)] if header.meta.sets else []),
        _table([["Property", "Value"], *map(list, rows.items())]),
        *([f"## Import\n\n{notes.rstrip()}"] if notes else []),
        "## Tasks",
        _table(task_table(header)),
    ]
    return "\n\n".join(blocks) + "\n"


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _table(rows: list[list[str]]) -> str:
    lines = [[_escaped(cell) for cell in row] for row in rows]
    lines.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _parameters(vector: list[float]) -> str:
    more = f" ... ({len(vector)} in all)" if len(vector) > 6 else ""
    return " ".join(f"{value:.4g}" for value in vector[:6]) + more


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_words(entry)}" for key, entry in value.items()) or "none"
    return value if isinstance(value, str) else json.dumps(value)


def _printable(text: str) -> str:
    """A stranger's text, which cannot steer a terminal or break a table."""
    return "".join(char if char.isprintable() else " " for char in text)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", text)

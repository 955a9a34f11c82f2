"""Datasets under a Minari root. Stock Minari opens them; reading here imports nothing they name."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.data import card, ids, minari_arrays, references, scoring
from omrl_core.data import header as headers
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.header import ARRAYS, CARD, METADATA, SETS, Header
from omrl_core.envs import gym_spec
from omrl_core.envs.metaworld_names import POOLS, numbered
from omrl_core.errors import OmrlError
from omrl_core.files import link, sha256, staged
from omrl_core.types import Spec

MINARI_VERSION = "0.6.0"  # the release whose layout this writes
NAMESPACE_FILE = "namespace_metadata.json"
_SCALE = ("ref_min_score", "ref_max_score")


def write(dataset: Dataset, root: Path, id: str) -> None:
    """Store a dataset under a new id. The same dataset always gives the same bytes."""
    dataset = replace(dataset.checked(id), meta=replace(dataset.meta, described=None))
    scale = _scale(dataset)
    with created(root, id) as draft:
        minari_arrays.write(dataset, draft / ARRAYS)
        header = Header(
            dataset.meta,
            dataset.spec,
            steps=len(dataset.rewards),
            task_episodes=np.bincount(dataset.task).tolist(),
            returns=dataset.task_returns.tolist(),
            dense_rewards=dataset.dense_rewards is not None,
            arrays_sha256=sha256(draft / ARRAYS),
        )
        metadata = stock_metadata(id, dataset, draft) | _own_metadata(header) | scale
        headers.parse(metadata, id, id)  # store nothing that could not be read
        write_metadata(metadata, draft)


def write_metadata(metadata: dict[str, Any], folder: Path) -> None:
    (folder / METADATA).write_bytes(json.dumps(metadata, sort_keys=True).encode())


def read(root: Path, id: str) -> Dataset:
    header = vetted(headers.metadata(root, id), id, root / id / METADATA)
    return minari_arrays.read(root / id / ARRAYS, header)


def share(source: Path, root: Path, id: str, new_id: str | None = None) -> None:
    """Add the dataset `id` of the root `source` to another root, by hard links where possible.

    Minari's score is left behind if the references cannot carry one. The checksum stays.
    """
    stored, header = headers.metadata(source, id), headers.read(source, id)
    metadata = stored | {"dataset_id": new_id or id}
    if unscored(source, id, header):
        metadata = {key: value for key, value in metadata.items() if key not in _SCALE}
    with created(root, new_id or id) as draft:
        link((source / id / ARRAYS).resolve(), draft / ARRAYS)
        if metadata == stored:
            link((source / id / METADATA).resolve(), draft / METADATA)
        else:
            write_metadata(metadata, draft)
        if (source / id / CARD).is_file() and new_id is None:
            link((source / id / CARD).resolve(), draft / CARD)


def unscored(root: Path, id: str, header: Header) -> str | None:
    """Why a stored dataset's results get no score. It reads the arrays only if they decide."""
    cut = references.may_be_cut_short(header) and references.cut_short(read(root, id))
    return references.fault(header.meta, cut)


def check_new(root: Path, id: str) -> None:
    family, quality, _ = ids.parse(id)
    if (root / id).exists():
        version = ids.parse(ids.latest(root, family, quality) or id).version + 1
        raise OmrlError(
            f"{root / id}: the id {id} already exists, and datasets are never overwritten. "
            f"Use {ids.with_version(id, version)}, or delete that folder."
        )


def built_in(meta: Meta) -> bool:
    """Whether evaluating on a dataset imports omrl's own code alone."""
    return meta.environment in (None, *names.BUILT_IN["family"])


def vetted(metadata: Any, id: str, source: object, built_in_only: bool = False) -> Header:
    """The header of metadata that gives Minari nothing to import or fetch but our environment.

    Minari calls the entry point of `env_spec` in `recover_environment`, and on loading too if a
    space is missing. Our entry point imports the family, so strangers may name built-in ones only.
    """
    header = headers.parse(metadata, id, source)
    meta = header.meta

    def refuse(key: str, why: str) -> OmrlError:
        return OmrlError(
            f"{source}: '{key}' {why}. The dataset was refused, and nothing that it names was "
            "imported. Ask its author for one written by omrl, on a built-in family."
        )

    for key, space in _spaces(header.spec).items():
        if _json(metadata.get(key)) != space:
            raise refuse(key, "is missing or does not describe the arrays")
    for key in ("eval_env_spec", "combined_datasets"):
        if metadata.get(key):
            raise refuse(key, "names another environment or dataset")
    if metadata.get("data_format") != "hdf5":
        raise refuse("data_format", "is not 'hdf5'")
    if built_in_only and not built_in(meta):
        raise refuse("omrl.meta.environment", f"is {meta.environment!r}, not a built-in family")
    if metadata.get("env_spec") is not None:
        found = _json(metadata["env_spec"])
        allowed: dict[str, Any] = {
            "entry_point": gym_spec.ENTRY_POINT,
            "vector_entry_point": None,
            "additional_wrappers": [],
            "kwargs": {"family": meta.environment, "tasks": _vectors(meta), "task": 0},
        }
        for key, value in allowed.items():
            if not isinstance(found, dict) or found.get(key) != value:
                raise refuse(f"env_spec.{key}", "is not that of omrl's own environment")
    return header


@contextmanager
def created(root: Path, id: str) -> Iterator[Path]:
    """A folder to fill, which becomes the dataset if nothing fails."""
    check_new(root, id)
    with staged(root / id) as draft:
        (draft / ARRAYS).parent.mkdir(parents=True)
        yield draft
        for namespace, metadata in namespaces(id).items():
            if not (root / namespace / NAMESPACE_FILE).exists():
                with staged(root / namespace / NAMESPACE_FILE) as file:
                    file.write_text(json.dumps(metadata))


def namespaces(id: str) -> dict[str, dict[str, Any]]:
    """The folders above a dataset, with the metadata that Minari wants in each."""
    family = ids.parse(id).family
    return {
        ids.NAMESPACE: {
            "description": "Multi-task datasets for offline meta-reinforcement learning."
        },
        f"{ids.NAMESPACE}/{family}": {"description": f"Datasets of the task family {family}."},
    }


def stock_metadata(id: str, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """What Minari needs to open the arrays in this folder."""
    return {
        "dataset_id": id,
        "minari_version": MINARI_VERSION,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": len(dataset.lengths),
        "total_steps": len(dataset.rewards),
        "dataset_size": round((folder / ARRAYS).stat().st_size / 1e6, 1),
        "algorithm_name": str(dataset.meta.provenance.get("collector", "unknown")),
        **{key: json.dumps(space) for key, space in _spaces(dataset.spec).items()},
    }


def _own_metadata(header: Header) -> dict[str, Any]:
    meta = header.meta
    metadata: dict[str, Any] = {
        "description": (
            f"{meta.quality} data for {len(meta.task_ids)} tasks of {meta.family}. "
            "Each episode's task is `options.task` in its metadata."
        ),
        "omrl": header.to_json(),
    }
    if meta.sets:
        metadata["description"] += f" {card.SPLIT_ADVICE}"
        for side in SETS:
            metadata[f"{side}_tasks"] = [i for i, name in enumerate(meta.sets) if name == side]
    if meta.environment and meta.tasks:
        fields = gym_spec.fields(meta.environment, _vectors(meta), meta.horizon)
        metadata["env_spec"] = json.dumps(fields)
    return metadata


def _vectors(meta: Meta) -> list[list[float]]:
    """The tasks as the dataset's Gymnasium environment takes them."""
    vectors = [list(map(float, vector)) for vector in meta.tasks or []]
    if meta.environment not in POOLS or not set(meta.families or [""]) <= {
        *POOLS[meta.environment]
    }:
        return vectors
    return list(map(partial(numbered, meta.environment), meta.families or [], vectors))


def _spaces(spec: Spec) -> dict[str, dict[str, Any]]:
    def box(size: int, bound: float) -> dict[str, Any]:
        limits = {"low": [-bound] * size, "high": [bound] * size}
        return {"type": "Box", "dtype": "float32", "shape": [size], **limits}

    return {"observation_space": box(spec.obs, np.inf), "action_space": box(spec.act, 1.0)}


def _scale(dataset: Dataset) -> dict[str, float]:
    """The returns that score 0 and 1, between which Minari's normalised score is linear."""
    meta = dataset.meta
    found = scoring.references(meta.expert_returns, meta.random_returns)
    if not (meta.environment and found) or meta.families or references.cut_short(dataset):
        return {}
    with np.errstate(all="ignore"):
        at_0, at_1 = names.family(meta.environment).score(np.array([0.0, 1.0]), *found)
        low, high = (np.array([0, 1]) - at_0) / (at_1 - at_0)
    if not np.isfinite([low, high]).all():
        return {}
    return dict(zip(_SCALE, (float(low), float(high)), strict=True))


def _json(text: object) -> Any:
    """The value in a JSON string, or None if it is not one."""
    try:
        return json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None

"""Publishing and downloading through Minari's remotes. There is no default remote.

Minari's top-level functions are passed over for the storage classes beneath them: they fall back
on a public remote, follow `combined_datasets`, and only warn when an upload is skipped.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from huggingface_hub import constants
from minari.storage.remotes import get_cloud_storage

from omrl_core.data import card, compatible, ids, minari_io
from omrl_core.data import header as headers
from omrl_core.data.header import ARRAYS, CARD, METADATA, Header
from omrl_core.errors import OmrlError
from omrl_core.files import link


def prepare(root: Path, id: str, remote: str) -> Header:
    """The header of a dataset that is intact and that others will be able to use."""
    _check_name(remote)
    header = headers.read(root, id)
    if not minari_io.built_in(header.meta):
        raise OmrlError(
            f"{id} names your own task family, {header.meta.environment}, and a download may "
            "name only built-in ones. Export it and import it again without --family."
        )
    minari_io.read(root, id)
    return header


def publish(
    root: Path,
    id: str,
    remote: str,
    licence: str,
    version: int | None = None,
    token: str | None = None,
) -> bool:
    """Upload a dataset with its card, as another version if one is given.

    Returns False if the remote already has exactly this dataset under that id.
    """
    target = ids.with_version(id, version)
    header = prepare(root, id, remote)
    with _session(remote, token) as (storage, scratch):
        versions = _versions(storage, target)
        if target in versions:
            if _remote_header(storage, target, remote).checksum == header.checksum:
                return False
            raise OmrlError(
                f"{remote} already has another dataset with the id {target}, and published "
                f"versions never change. Pass --as-version {ids.parse(versions[-1]).version + 1}."
            )
        with minari_io.created(scratch, target) as draft:
            link((root / id / ARRAYS).resolve(), draft / ARRAYS)
            metadata = headers.metadata(root, id) | {"dataset_id": target}
            (draft / METADATA).write_bytes(json.dumps(metadata, sort_keys=True).encode())
            (draft / CARD).write_bytes(card.markdown(target, header, licence, remote).encode())
        existing = set(storage.list_namespaces())
        for namespace in ids.NAMESPACE, target.rpartition("/")[0]:
            if namespace not in existing:
                storage.upload_namespace(namespace)
        storage.upload_dataset(target)
    return True


def download(
    root: Path, id: str, remote: str, checksum: str | None = None, token: str | None = None
) -> Header:
    """Fetch a dataset. It reaches `root` only after its metadata and arrays have been checked."""
    _check_name(remote)
    minari_io.check_new(root, id)
    with _session(remote, token, near=root) as (storage, scratch):
        if id not in (versions := _versions(storage, id)):
            others = versions or _listed(storage, ids.NAMESPACE)[:20]
            raise OmrlError(f"{remote} has no dataset {id}. It has: {', '.join(others) or 'none'}.")
        announced = _remote_header(storage, id, remote)
        if checksum and checksum.strip().lower() != announced.checksum:
            raise OmrlError(
                f"{remote}/{id} has the checksum {announced.checksum}, not the one given. "
                "Check the remote and the version."
            )
        compatible.check_family(id, announced)
        storage.download_dataset(id, scratch)
        try:
            metadata = headers.metadata(scratch, id)
            if minari_io.vetted(metadata, id, scratch / id / METADATA, True) != announced:
                raise OmrlError(f"{scratch / id} changed during the download. Try again.")
            minari_io.read(scratch, id)
        except OmrlError as error:
            raise OmrlError(str(error).replace(str(scratch), remote)) from error
        minari_io.share(scratch, root, id)
    return announced


def _check_name(remote: str) -> None:
    if not re.fullmatch(r"(hf|gcp)://[A-Za-z0-9][\w.-]*", remote, re.A):
        raise OmrlError(
            f"{remote!r} is not a Minari remote. Write hf://<account or organisation> for the "
            "Hugging Face Hub, or gcp://<bucket>."
        )


@contextmanager
def _session(
    remote: str, token: str | None, near: Path | None = None
) -> Iterator[tuple[Any, Path]]:
    """Minari's client for a remote, and an empty Minari root, on the same disk as `near`."""
    parent = near and next(path for path in (near, *near.resolve().parents) if path.is_dir())
    with tempfile.TemporaryDirectory(dir=parent, prefix=".staged-") as folder:
        scratch = Path(folder).resolve()
        # Minari finds what to upload through this variable alone. It also edits its index of the
        # remote inside the Hub's cache, where a failed upload would pass for a finished one.
        with (
            patch.dict(os.environ, MINARI_DATASETS_PATH=str(scratch)),
            patch.object(constants, "HF_HUB_CACHE", str(scratch / ".cache")),
        ):
            try:
                yield get_cloud_storage(remote, token), scratch
            except OmrlError:
                raise
            except Exception as error:  # each client library has its own, with no common base
                raise OmrlError(
                    f"{remote}: {type(error).__name__}: {error}\nCheck the remote's name, the "
                    "network and your credentials, then run the command again."
                ) from error


def _listed(storage: Any, prefix: str) -> list[str]:
    return ids.ordered(set(storage.list_datasets(prefix=prefix)))


def _versions(storage: Any, id: str) -> list[str]:
    name = ids.parse(id)[:2]
    return [one for one in _listed(storage, id.rpartition("-v")[0]) if ids.parse(one)[:2] == name]


def _remote_header(storage: Any, id: str, remote: str) -> Header:
    source = f"{remote}/{id}/{METADATA}"
    return minari_io.vetted(storage.get_dataset_metadata(id), id, source, built_in_only=True)

"""The two kinds of Minari remote. Only a 404 means that a file is absent; other failures raise.

Minari's own classes are passed over: they take a Hub that is down for one that holds nothing.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import RemoteEntryNotFoundError

from omrl_core.data import ids, minari_io
from omrl_core.data.header import ARRAYS, CARD, METADATA
from omrl_core.data.minari_io import NAMESPACE_FILE

_FILES = (ARRAYS, CARD, METADATA)  # a dataset exists once the last one does


class Host(ABC):
    """Files are named as under a Minari root: `omrl/<family>/...`."""

    scratch: Path  # an empty root, which takes what is fetched

    def create(self) -> None:  # noqa: B027
        """Make the place for datasets, if it is missing."""

    @abstractmethod
    def files(self) -> Iterable[str]: ...

    @abstractmethod
    def fetch(self, name: str) -> Path | None: ...

    @abstractmethod
    def upload(self, root: Path, id: str) -> None:
        """Add a dataset that `fetch` did not find."""

    def index(self, id: str) -> None:  # noqa: B027
        """See that Minari lists a dataset that is there."""

    def datasets(self) -> list[str]:
        return ids.ordered(name.removesuffix(f"/{METADATA}") for name in self.files())


class Hub(Host):
    """The repository `<account>/omrl`. It is read at one commit, and changed by one on top."""

    def __init__(self, account: str, scratch: Path) -> None:
        self.api, self.scratch = HfApi(), scratch
        self.repo: dict[str, Any] = {
            "repo_id": f"{account}/{ids.NAMESPACE}",
            "repo_type": "dataset",
        }

    @cached_property
    def head(self) -> str:
        return str(self.api.repo_info(**self.repo).sha)

    def create(self) -> None:
        self.api.create_repo(**self.repo, exist_ok=True)

    def files(self) -> Iterable[str]:
        inner = self.api.list_repo_files(**self.repo, revision=self.head)
        return [f"{ids.NAMESPACE}/{name}" for name in inner]

    def fetch(self, name: str) -> Path | None:
        folder = self.scratch / ids.NAMESPACE
        try:
            self.api.hf_hub_download(
                **self.repo, filename=_inner(name), revision=self.head, local_dir=folder
            )
        except RemoteEntryNotFoundError:  # its base class also stands for a Hub that is down
            return None
        return self.scratch / name

    def upload(self, root: Path, id: str) -> None:
        files = {f"{id}/{name}": root / id / name for name in _FILES}
        self._commit(files | self._namespaces(id), f"Publish {id}")

    def index(self, id: str) -> None:
        if changes := self._namespaces(id):
            self._commit(changes, f"List {id}")

    def _namespaces(self, id: str) -> dict[str, Any]:
        """The namespace files that must change. Minari lists what the top one names."""
        changes = {}
        for namespace, fresh in minari_io.namespaces(id).items():
            name = f"{namespace}/{NAMESPACE_FILE}"
            file = self.fetch(name)
            stored = json.loads(file.read_bytes()) if file else None
            wanted = fresh | (stored or {})
            if namespace == ids.NAMESPACE:
                held = {id, *self.datasets()}
                parents = {one.rpartition("/")[0] for one in held}
                for key, names in ("datasets", held), ("namespaces", parents):
                    wanted[key] = sorted({*wanted.get(key, ()), *names})
            if wanted != stored:
                changes[name] = json.dumps(wanted).encode()
        return changes

    def _commit(self, files: dict[str, Any], message: str) -> None:
        operations = [CommitOperationAdd(_inner(name), data) for name, data in files.items()]
        self.api.create_commit(
            **self.repo, operations=operations, commit_message=message, parent_commit=self.head
        )


class Bucket(Host):
    """Google Cloud Storage, where Minari lists the files themselves."""

    def __init__(self, name: str, scratch: Path, key_file: str | None) -> None:
        from minari.storage.remotes import get_cloud_storage  # its client is optional

        self.bucket, self.scratch = get_cloud_storage(f"gcp://{name}", key_file).bucket, scratch

    def files(self) -> Iterable[str]:
        return [blob.name for blob in self.bucket.list_blobs(prefix=f"{ids.NAMESPACE}/")]

    def fetch(self, name: str) -> Path | None:
        if (blob := self.bucket.get_blob(name)) is None:
            return None
        (self.scratch / name).parent.mkdir(parents=True, exist_ok=True)
        blob.download_to_filename(str(self.scratch / name))
        return self.scratch / name

    def upload(self, root: Path, id: str) -> None:
        above = [f"{namespace}/{NAMESPACE_FILE}" for namespace in minari_io.namespaces(id)]
        missing = [name for name in above if self.bucket.get_blob(name) is None]
        for name in missing + [f"{id}/{name}" for name in _FILES]:
            # Generation 0 means new. The arrays of an unfinished upload may be replaced.
            generation = 0 if name.endswith(METADATA) else None
            blob = self.bucket.blob(name)
            blob.upload_from_filename(str(root / name), if_generation_match=generation)


def _inner(name: str) -> str:
    return name.removeprefix(f"{ids.NAMESPACE}/")

"""Publishing and downloading, in the layout of Minari's remotes. There is no default remote."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from omrl_core.data import card, compatible, ids, minari_io
from omrl_core.data import header as headers
from omrl_core.data.dataset import Meta
from omrl_core.data.header import ARRAYS, CARD, METADATA, Header
from omrl_core.data.hosts import Bucket, Host, Hub
from omrl_core.errors import OmrlError


@contextmanager
def prepared(
    root: Path,
    id: str,
    target: str,
    remote: str,
    licence: str,
    split: Callable[[Meta], list[str] | None],
) -> Iterator[Path]:
    """A root with the dataset as others will get it: verified, named `target`, with its card.

    `split` gives the sets of a dataset that states none, which then gets a new checksum.
    """
    _check_name(remote)
    meta = headers.read(root, id).meta
    if not minari_io.built_in(meta):
        raise OmrlError(
            f"{id} names your own task family, {meta.environment}, and a download may "
            "name only built-in ones. Export it and import it again without --family."
        )
    dataset = minari_io.read(root, id)
    with _scratch() as ready:
        if meta.sets is None and (sets := split(meta)):
            minari_io.write(replace(dataset, meta=replace(meta, sets=sets)), ready, target)
        else:
            minari_io.share(root, ready, id, target)
        header = headers.read(ready, target)
        unscored = minari_io.unscored(ready, target, header)
        text = card.markdown(target, header, unscored, licence, remote)
        (ready / target / CARD).write_bytes(text.encode())
        yield ready


def publish(ready: Path, id: str, remote: str, original: Header, token: str | None = None) -> bool:
    """Upload what `prepared` made of the dataset with the header `original`.

    Returns False if the remote already has either under that id.
    """
    same = {headers.read(ready, id).checksum, original.checksum}
    with _session(remote, token) as host:
        host.create()
        if (published := _header(host, id, remote)) is None:
            host.upload(ready, id)
            return True
        if published.checksum not in same:
            latest = ids.parse((_versions(host, id) or [id])[-1]).version
            raise OmrlError(
                f"{remote} already has another dataset with the id {id}, and published "
                f"versions never change. Pass --as-version {latest + 1}."
            )
        host.index(id)
        return False


def download(
    root: Path, id: str, remote: str, checksum: str | None = None, token: str | None = None
) -> Header:
    """Fetch a dataset. It reaches `root` only after its metadata and arrays have been checked."""
    _check_name(remote)
    minari_io.check_new(root, id)
    with _session(remote, token, near=root) as host:
        if (header := _header(host, id, remote)) is None:
            others = _versions(host, id) or host.datasets()[:20]
            raise OmrlError(f"{remote} has no dataset {id}. It has: {', '.join(others) or 'none'}.")
        if checksum and checksum.strip().lower() != header.checksum:
            raise OmrlError(
                f"{remote}/{id} has the checksum {header.checksum}, not the one given. "
                "Check the remote and the version."
            )
        compatible.check_family(id, header)
        for name in ARRAYS, CARD:
            host.fetch(f"{id}/{name}")
        try:
            minari_io.read(host.scratch, id)
        except OmrlError as error:
            raise OmrlError(str(error).replace(str(host.scratch), remote)) from error
        minari_io.share(host.scratch, root, id)
    return header


def _check_name(remote: str) -> None:
    if not re.fullmatch(r"(hf|gcp)://[A-Za-z0-9][\w.-]*", remote, re.A):
        raise OmrlError(
            f"{remote!r} is not a Minari remote. Write hf://<account or organisation> for the "
            "Hugging Face Hub, or gcp://<bucket>."
        )


@contextmanager
def _scratch(near: Path | None = None) -> Iterator[Path]:
    """An empty folder, on the same disk as `near`."""
    parent = near and next(path for path in (near, *near.resolve().parents) if path.is_dir())
    with tempfile.TemporaryDirectory(dir=parent, prefix=".staged-") as folder:
        yield Path(folder).resolve()


@contextmanager
def _session(remote: str, token: str | None, near: Path | None = None) -> Iterator[Host]:
    kind, _, name = remote.partition("://")
    with _scratch(near) as scratch:
        try:
            yield Hub(name, scratch) if kind == "hf" else Bucket(name, scratch, token)
        except OmrlError:
            raise
        except Exception as error:  # each client library has its own, with no common base
            raise OmrlError(
                f"{remote}: {type(error).__name__}: {error}\nCheck the remote's name, the "
                "network and your credentials, then run the command again."
            ) from error


def _versions(host: Host, id: str) -> list[str]:
    return [one for one in host.datasets() if ids.parse(one)[:2] == ids.parse(id)[:2]]


def _header(host: Host, id: str, remote: str) -> Header | None:
    """A published dataset's header, or None if the remote says that it has none."""
    if (file := host.fetch(f"{id}/{METADATA}")) is None:
        return None
    metadata = json.loads(file.read_bytes())
    return minari_io.vetted(metadata, id, f"{remote}/{id}/{METADATA}", built_in_only=True)

"""The datasets that a user has imported or downloaded."""

from pathlib import Path

from omrl_core.data import header, ids, minari_io

from ..dataset_roots import Roots
from ..running import receipts

IMPORTED, MINARI = Path("data/imported"), Path("data/minari")
HELD = IMPORTED / ".held"  # every id that this workspace has had; git ignores it


def find() -> dict[str, Path]:
    """The root of each, by id."""
    roots = list(dict.fromkeys([IMPORTED, Roots.here().lasting]))
    return {id: root for root in reversed(roots) for id in ids.find(root)}


def restore() -> None:
    """After `dvc pull`, an import is only among the published datasets, which DVC may delete.

    One that this workspace has held was removed on purpose, and stays removed.
    """
    held, here = set(HELD.read_text().split()) if HELD.exists() else set(), find()
    published = {receipt.get("brought") for receipt in receipts.read("publish").values()}
    for id in published.intersection(ids.find(MINARI)) - held - here.keys():
        if is_whole(MINARI, id):
            minari_io.share(MINARI, IMPORTED, id)
    if IMPORTED.is_dir() and (new := find().keys() - held):
        HELD.write_text("\n".join(sorted(held | new)))


def files(root: Path, id: str) -> dict[str, str]:
    return {"metadata": f"{root}/{id}/{header.METADATA}", "arrays": f"{root}/{id}/{header.ARRAYS}"}


def is_whole(root: Path, id: str) -> bool:
    return all(Path(path).is_file() for path in files(root, id).values())

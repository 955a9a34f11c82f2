"""Where `omrl dataset` keeps datasets, and where it looks for them."""

import os
from dataclasses import dataclass
from pathlib import Path

from omrl_core.data import header, ids
from omrl_core.errors import OmrlError, unknown


@dataclass(frozen=True)
class Roots:
    """DVC deletes and rebuilds data/minari, so what users bring lasts in data/imported."""

    minari: Path
    lasting: Path  # the same folder, outside a workspace's data/minari

    @staticmethod
    def here() -> "Roots":
        folders = (Path.cwd(), *Path.cwd().parents)
        workspace = next((one for one in folders if (one / "dvc.yaml").is_file()), Path.cwd())
        data = Path(os.path.relpath(workspace / "data"))
        root = Path(os.environ.get("MINARI_DATASETS_PATH") or data / "minari").expanduser()
        if root.resolve() == (data / "minari").resolve():
            return Roots(data / "minari", data / "imported")
        return Roots(root, root)

    @property
    def in_workspace(self) -> bool:
        return self.minari != self.lasting

    def ids(self) -> list[str]:
        return ids.ordered({*ids.find(self.minari), *ids.find(self.lasting)})

    def holding(self, id: str) -> dict[str, Path]:
        """The roots of the different datasets with this id, by the value of `--source`."""
        named = {"downloaded": self.lasting, "generated": self.minari}
        found = {source: root for source, root in named.items() if (root / id).is_dir()}
        if not found:
            where = " or ".join(dict.fromkeys(map(str, (self.minari, self.lasting))))
            raise unknown(f"Datasets in {where}", id, self.ids())
        if len(found) == 2 and len({header.read(r, id).checksum for r in found.values()}) == 1:
            del found["generated"]
        return found

    def one(self, id: str, source: str | None) -> Path:
        found = self.holding(id)
        if len(found) == 2 and source is None:
            raise OmrlError(
                f"{id} is both generated ({self.minari}) and downloaded ({self.lasting}), and the "
                "two differ. Choose with --source generated or --source downloaded."
            )
        if source and self.in_workspace and source not in found:
            raise OmrlError(f"There is no {source} dataset {id}. Leave out --source.")
        return found[source] if source in found else next(iter(found.values()))

"""The datasets that a selection needs, and the collect, publish and split jobs that make them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omrl_core import names
from omrl_core.collect.orders import collection, orders, usual_test_tasks
from omrl_core.data import compatible, header, ids
from omrl_core.data.splits import share_of
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError, unknown
from omrl_core.presets.tags import Tags
from omrl_core.resolve import Count, checked
from omrl_core.types import Spec

from ..dataset_roots import Roots
from ..running.job import digest
from . import estimates
from .params import Params
from .schedule import Schedule

IMPORTED, MINARI = Path("data/imported"), Path("data/minari")


@dataclass(frozen=True)
class Planned:
    """A dataset as later stages see it."""

    name: str
    quality: str
    tags: Tags
    spec: Spec
    environment: str | None
    family: TaskFamily | None
    test_tasks: int  # 0 if nothing can evaluate it
    has_task_vectors: bool = True

    def file(self, part: str) -> str:
        suffix = "json" if part == "tasks" else "safetensors"
        return f"data/splits/{part}/{self.name}/{self.quality}.{suffix}"


class Datasets:
    def __init__(self, params: Params, schedule: Schedule, device: str) -> None:
        self.top, self.suite, self.schedule = params.top, params.suite, schedule
        # The fast collectors' networks are too small to gain from a GPU.
        self.device = device if self.top["preset"] == "paper" else "cpu"
        roots = list(dict.fromkeys([IMPORTED, Roots.here().lasting]))
        self.brought = {id: root for root in reversed(roots) for id in ids.find(root)}
        self.extensions = schedule.extensions.resolve()
        self.published: set[str] = set()

    def plan(self, family: str, quality: str) -> Planned:
        name = names.short(family)
        known = ":" in family or family in names.BUILT_IN["family"]
        own = {
            ids.parse(id).quality: id
            for id in ids.ordered(self.brought)
            if ids.parse(id).family == name
        }
        if known and self.top["source"] == "collect":
            if quality in own:
                self.schedule.notes.append(
                    f"{name} ({quality}) is collected here. To use {own[quality]} from "
                    f"{self.brought[own[quality]]} instead, set source=downloaded."
                )
            return self._collected(family, quality)
        if not known and not own:
            imported = (ids.parse(id).family for id in self.brought)
            raise unknown("family", family, {*names.BUILT_IN["family"], *imported})
        if not known and self.top["quality"] is None and len(own) == 1:
            (quality,) = own
        if quality not in own:
            others = f"Set quality to one of {', '.join(own)}, or" if own else "First"
            raise OmrlError(
                f"quality: no {quality} dataset of {name} has been downloaded or imported. "
                f"{others} run `omrl dataset download {ids.dataset_id(name, quality)}`."
            )
        return self._stored(own[quality])

    def link_other_imports(self) -> None:
        """DVC empties data/minari/omrl before `publish`, so the user's datasets are put back."""
        for id, root in self.brought.items():
            whole = all(Path(path).is_file() for path in _files(root, id).values())
            if root == IMPORTED and id not in self.published and whole:
                self._link(id)

    def _tags(self, family: TaskFamily | None, quality: str) -> Tags:
        suite = self.suite
        return Tags.of(family, quality, self.top["preset"], suite["protocol"], suite["toy"])

    def _collected(self, environment: str, quality: str) -> Planned:
        if quality not in names.QUALITIES:
            raise unknown("quality", quality, names.QUALITIES)
        family, use = names.family(environment), names.reference("family", environment)
        id, tags = ids.dataset_id(family.name, quality), self._tags(family, quality)
        test_tasks = self._test_tasks(collection(tags, self.top["collect"])["tasks"], tags)
        inputs, size = {}, 0
        for role, parts in orders(tags, self.top["collect"]).items():
            for wanted, order in parts:
                spec = {"use": use, "family": family.name, "task_seed": self.top["task_seed"]}
                trains = "iterations" in order["collector"]["options"]
                spec |= {**order, "device": self.device if trains else "cpu"}
                file = f"{wanted}.safetensors"
                part = f"{wanted}-{order['start']:04}-{digest(spec)[:8]}"
                path = f"data/raw/{family.name}/{part}.safetensors"
                label = f"{family.name} tasks {order['start']} to {order['stop'] - 1}"
                cost = estimates.collection(family, order, wanted)
                self.schedule.add("collect", label, spec, {}, {file: path}, cost, family.simulators)
                inputs[f"{role} {order['start']:06}"] = path
                size += cost.bytes * (role == "data")
        spec = {"id": id, "environment": environment}
        outputs, cost = {"omrl": f"{MINARI}/omrl"}, estimates.copying(size)
        self.schedule.add("publish", id, spec, inputs, outputs, cost, ["h5py"], modules=[use])
        planned = Planned(family.name, quality, tags, family.spec, environment, family, test_tasks)
        return self._split(id, planned, size)

    def _stored(self, id: str) -> Planned:
        found, (name, quality, _) = header.read(self.brought[id], id), ids.parse(id)
        meta, test_tasks = found.meta, 0
        if meta.environment not in (None, *names.BUILT_IN["family"]):
            # A dataset may come from anyone, so it can name only a file that the user wrote.
            module = Path(str(meta.environment).partition(":")[0].replace(".", "/") + ".py")
            if not (module.is_file() and module.resolve().is_relative_to(self.extensions)):
                raise OmrlError(
                    f"{id} names the task family {meta.environment!r}, which is neither built in "
                    f"nor a file in '{self.top['extensions']}'. Put that family's file there."
                )
        family = names.family(meta.environment) if meta.environment and meta.tasks else None
        tags = self._tags(family, quality)
        if family is None:
            self.schedule.notes.append(
                f"{name} ({quality}) was trained on but has no returns: its dataset names no task "
                "family and task parameters to run. Import it with --family and --tasks."
            )
        elif len(meta.task_ids) < 2:
            self.schedule.notes.append(
                f"{name} ({quality}) was trained on but has no returns: it has a single task, "
                "so none can be held out."
            )
        else:
            compatible.check_family(id, found)
            compatible.check_simulators(id, found)
            test_tasks = self._test_tasks(len(meta.task_ids), tags)
        self._link(id)
        planned = Planned(
            name, quality, tags, found.spec, meta.environment, family, test_tasks, bool(meta.tasks)
        )
        return self._split(id, planned, estimates.dataset_bytes(found.spec, found.steps))

    def _test_tasks(self, tasks: int, tags: Tags) -> int:
        given = self.top["collect"].get("test_tasks", "default")
        count = usual_test_tasks(tags, tasks) if given == "default" else given
        try:
            return round(tasks * share_of(checked(Count, count, "test_tasks"), tasks, "test_tasks"))
        except OmrlError as error:
            raise OmrlError(f"collect.{error}") from None

    def _link(self, id: str) -> None:
        self.published.add(id)
        files = _files(self.brought[id], id)
        # The job list must change when the dataset does, for DVC to rerun the stage.
        spec = {"id": id, "metadata": digest(Path(files["metadata"]).read_bytes().hex())}
        self.schedule.add(
            "publish", id, spec, files, {"omrl": f"{MINARI}/omrl"}, estimates.copying(0)
        )

    def _split(self, id: str, planned: Planned, size: int) -> Planned:
        self.published.add(id)
        spec: dict[str, Any] = {"id": id, "test_tasks": planned.test_tasks}
        spec["task_seed"] = self.top["task_seed"]
        outputs = {f"{part}.safetensors": planned.file(part) for part in ("train", "test")}
        outputs["split.json"] = planned.file("tasks")
        self.schedule.add("split", id, spec, _files(MINARI, id), outputs, estimates.copying(size))
        return planned


def _files(root: Path, id: str) -> dict[str, str]:
    return {"metadata": f"{root}/{id}/{header.METADATA}", "arrays": f"{root}/{id}/{header.ARRAYS}"}

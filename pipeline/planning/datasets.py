"""The datasets that a selection needs, and the collect, publish and split jobs that make them."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from omrl_core import names
from omrl_core.collect import orders
from omrl_core.data import compatible, header, ids
from omrl_core.data.dataset import Meta
from omrl_core.data.splits import Splitter
from omrl_core.envs.base import TaskFamily
from omrl_core.envs.metaworld_names import UNSEEN
from omrl_core.errors import OmrlError, unknown
from omrl_core.jobs import dividing, specs, splitting
from omrl_core.presets.tags import Tags
from omrl_core.types import Spec

from ..running.job import digest
from . import brought, estimates
from .brought import IMPORTED, MINARI
from .params import Params
from .schedule import Schedule


@dataclass(frozen=True)
class Planned:
    """A dataset, split in one way, as later stages see it."""

    id: str
    quality: str
    data_seed: int
    tags: Tags  # of its learners and rules; the data may be of another preset
    spec: Spec
    size: int  # in bytes
    tasks: int
    family: TaskFamily | None
    families: dict[str, Any]  # as `specs.families` gives them
    has_task_vectors: bool = True
    splitter: Splitter | None = None  # None if nothing can evaluate it
    sets: dict[str, int] = field(default_factory=dict)  # the tasks in each, roughly
    tuning: bool = False
    brought: Meta | None = None  # of an import or a download

    @property
    def name(self) -> str:
        return ids.parse(self.id).family

    @property
    def evaluated(self) -> dict[str, int]:
        return {name: tasks for name, tasks in self.sets.items() if name != "train"}

    def file(self, part: str) -> str:
        """Of a set's data, or with `tasks` of the list of all sets."""
        stem = f"{self.name}/{ids.parse(self.id).quality}{'.tuning' * self.tuning}"
        if part in ("train", "test", "tasks"):
            return f"data/splits/{part}/{stem}.{'json' if part == 'tasks' else 'safetensors'}"
        return f"data/splits/test/{stem}.{part}.safetensors"


class Datasets:
    def __init__(self, params: Params, schedule: Schedule) -> None:
        self.params, self.top, self.schedule = params, params.top, schedule
        self.brought, self.published = brought.find(), set[str]()
        self._planned: dict[tuple[str, str, int], Planned] = {}
        apart = "preset", "validation_tasks"
        self._changes = {k: v for k, v in self.top["collect"].items() if k not in apart}

    def plan(self, family: str, quality: str, data_seed: int) -> Planned:
        """With the split that is scored. A sweep's validation tasks are trained on in it."""
        if (key := (family, quality, data_seed)) not in self._planned:
            data = self._source(*key)
            splitter = data.splitter
            if splitter and self.top["sweep"]:
                splitter = splitting.without_validation(splitter)
            self._planned[key] = replace(self._split(data, splitter), splitter=data.splitter)
        return self._planned[key]

    def for_tuning(self, data: Planned) -> Planned:
        """Only the training and validation tasks, so that a sweep cannot see the others."""
        if data.splitter is None:
            raise OmrlError(f"sweep: {data.name} cannot be evaluated, so it cannot rank settings.")
        return self._split(replace(data, tuning=True), splitting.with_validation(data.splitter))

    def link_other_imports(self) -> None:
        """DVC empties data/minari/omrl before `publish`, so the user's datasets are put back."""
        for id, root in self.brought.items():
            if root == IMPORTED and id not in self.published and brought.is_whole(root, id):
                self._link(id)

    def _source(self, family: str, quality: str, data_seed: int) -> Planned:
        name, suffix = names.short(family), f"-seed{data_seed}" * bool(data_seed)
        known = ":" in family or family in names.BUILT_IN["family"]
        own = {
            ids.parse(id).quality: id
            for id in ids.ordered(self.brought)
            if ids.parse(id).family == name
        }
        if known and self.top["source"] == "collect":
            if id := own.get(quality + suffix):
                self.schedule.notes.append(
                    f"{name} ({quality}) is collected here. To use {id} from {self.brought[id]} "
                    "instead, set source=downloaded."
                )
            return self._collected(family, quality, data_seed, suffix)
        if not known and not own:
            _refuse_gymnasium(family)
            imported = (ids.parse(id).family for id in self.brought)
            raise unknown("family", family, {*names.BUILT_IN["family"], *imported})
        if not known and self.top["quality"] is None and len(own) == 1:
            (quality,) = own
        if quality + suffix in own:
            return self._stored(own[quality + suffix], quality, data_seed)
        if quality in own:
            raise OmrlError(
                f"data_seed: {own[quality]} was imported or downloaded, and is not collected anew. "
                f"Set data_seed=0, or add {ids.dataset_id(name, quality + suffix)}."
            )
        others = f"Set quality to one of {', '.join(own)}, or" if own else "First"
        raise OmrlError(
            f"quality: no {quality} dataset of {name} has been downloaded or imported. "
            f"{others} run `omrl dataset download {ids.dataset_id(name, quality + suffix)}`."
        )

    def _tags(self, family: TaskFamily | None, quality: str, preset: str | None = None) -> Tags:
        suite, preset = self.params.suite, preset or self.top["preset"]
        return Tags.of(family, quality, preset, suite["protocol"], suite["toy"])

    def _collected(self, environment: str, quality: str, data_seed: int, suffix: str) -> Planned:
        if quality not in names.QUALITIES:
            raise unknown("quality", quality, names.QUALITIES)
        plan, family, task_seed = self.schedule, names.family(environment), self.top["task_seed"]
        tags = self._tags(family, quality, self.params.data_preset)
        members = specs.members(environment, tags, self._changes)
        tasks, families = sum(members.values()), specs.families(members)
        id = ids.dataset_id(family.name, quality + suffix, orders.version(tags, self._changes))
        tested = sum(members[name] for name in UNSEEN.get(environment, ()))
        splitter = self._splitter(tags, tasks, task_seed, tested)
        if tested:
            self._check_pool(environment, members, splitter)
        elif splitter.how != "random" or family.group != "metaworld":  # slow to draw; all differ
            vectors = np.asarray(family.tasks(tasks, task_seed), float).tolist()
            meta = Meta(family.name, quality, 0, list(range(tasks)), environment, vectors)
            dividing.assign(meta, splitter, families)

        # The fast collectors' networks are too small to gain from a GPU.
        device = plan.device if tags.preset == "paper" else "cpu"
        runs = specs.collection(environment, tags, self._changes, task_seed, data_seed, device)
        inputs, size = {}, 0
        for role, parts in runs.items():
            for index, (wanted, spec) in enumerate(parts):
                part = f"{wanted}-{spec['start']:04}-{digest(spec)[:8]}"
                outputs = {f"{wanted}.safetensors": f"data/raw/{spec['family']}/{part}.safetensors"}
                for extra in orders.files(spec):  # such as a behaviour policy
                    file = extra.replace(".", f"-{task_seed}{suffix}.", 1)
                    outputs[extra] = f"data/raw/{family.name}/{file}"
                label = f"{spec['family']} tasks {spec['start']} to {spec['stop'] - 1}"
                cost = estimates.collection(family, spec, wanted)
                plan.add(plan.job("collect", label, spec, {}, outputs, cost, family.simulators))
                inputs[f"{role} {index:06}"] = outputs[f"{wanted}.safetensors"]
                size += cost.bytes * (role == "data")
        benchmark = asdict(splitting.splitter(tags, tasks, task_seed))
        spec = {"id": id, "environment": environment, "families": families, "benchmark": benchmark}
        spec["preset"] = tags.preset
        outputs, cost = {"omrl": f"{MINARI}/omrl"}, estimates.copying(size)
        plan.add(plan.job("publish", id, spec, inputs, outputs, cost, ["h5py"]))
        self.published.add(id)
        facts = self._tags(family, quality), family.spec, size, tasks, family, families
        return Planned(id, quality, data_seed, *facts, splitter=splitter)

    def _stored(self, id: str, quality: str, data_seed: int) -> Planned:
        found, splitter = header.read(self.brought[id], id), None
        meta, which = found.meta, f"{ids.parse(id).family} ({quality})"
        for environment in {meta.environment, *(meta.families or ())}:
            self._refuse_strangers_code(id, environment)
        family = names.family(meta.environment) if meta.environment and meta.tasks else None
        tags, families, tasks = (
            self._tags(family, quality),
            specs.families_of(meta),
            len(meta.task_ids),
        )
        preset = dividing.preset_of(meta)
        if self.top["collect"]["preset"] not in (None, preset):
            self.schedule.notes.append(
                f"{id} was imported or downloaded, so collect.preset does not apply to it."
            )
        if family is None:
            self.schedule.notes.append(
                f"{which} was trained on but has no returns: its dataset names no task family and "
                "task parameters to run. Import it with --family and --tasks."
            )
        elif tasks < 2:
            self.schedule.notes.append(
                f"{which} was trained on but has no returns: it has a single task, so none can be "
                "held out."
            )
        else:
            compatible.check_family(id, found)
            compatible.check_simulators(id, found)
            asked = self.top["task_seed"]  # which cannot draw these tasks again, but splits them
            seed = asked or meta.provenance.get("task_seed", 0)
            tested = meta.sets.count("test") if meta.families and meta.sets else 0
            splitter = self._splitter(self._tags(family, quality, preset), tasks, seed, tested)
            splitter = replace(splitter, stated=splitter.stated and not asked)
            dividing.assign(meta, splitter, families)
        self._link(id)
        size = estimates.dataset_bytes(found.spec, found.steps)
        facts = tags, found.spec, size, tasks, family, families, bool(meta.tasks)
        return Planned(id, quality, data_seed, *facts, splitter=splitter, brought=meta)

    def _refuse_strangers_code(self, id: str, environment: str | None) -> None:
        """A dataset may come from anyone, so it can name only a file that the user wrote."""
        if environment in (None, *names.BUILT_IN["family"]):
            return
        module = Path(str(environment).partition(":")[0].replace(".", "/") + ".py").resolve()
        if not (module.is_file() and module.is_relative_to(Path(self.top["extensions"]).resolve())):
            raise OmrlError(
                f"{id} names the task family {environment!r}, which is neither built in nor a "
                f"file in '{self.top['extensions']}'. Put that family's file there."
            )

    def _check_pool(self, name: str, members: dict[str, int], splitter: Splitter) -> None:
        if splitter.how != "random":
            raise OmrlError(f"split: {name} is split by family. Use split=random.")
        training, *_, test = members.values()
        if training < 50 or test < 40:
            self.schedule.notes.append(
                f"{name} has {training} goals in each training family and {test} in each test "
                "family, where the official benchmark has 50 and 40."
            )

    def _splitter(self, tags: Tags, tasks: int, task_seed: int, tested: int) -> Splitter:
        """`tested` counts the tasks of a pool's unseen families."""
        counts = {k: self.top["collect"].get(k) for k in ("test_tasks", "validation_tasks")}
        given = {key: count for key, count in counts.items() if count != "default"}
        given |= {"test_tasks": tested} if tested else {}
        how, seed = self.top["split"], self.top["split_seed"]
        return splitting.splitter(tags, tasks, task_seed, how, **given, seed=seed, where="collect.")

    def _link(self, id: str) -> None:
        self.published.add(id)
        plan, files = self.schedule, brought.files(self.brought[id], id)
        # The job list must change when the dataset does, for DVC to rerun the stage.
        spec = {
            "id": id,
            "brought": id,
            "metadata": digest(Path(files["metadata"]).read_bytes().hex()),
        }
        cost = estimates.copying(Path(files["arrays"]).stat().st_size)
        plan.add(plan.job("publish", id, spec, files, {"omrl": f"{MINARI}/omrl"}, cost))

    def _split(self, data: Planned, splitter: Splitter | None) -> Planned:
        sets = {"train": data.tasks}
        if splitter:
            sets = splitting.sizes(splitter, data.tasks)
            sets = {
                k: n for k, n in sets.items() if not data.tuning or k in ("train", "validation")
            }
        data, plan = replace(data, sets=sets), self.schedule
        spec = {"id": data.id, "families": data.families, "sets": list(sets)}
        spec["splitter"] = asdict(splitter) if splitter else {}
        outputs = {f"{name}.safetensors": data.file(name) for name in sets}
        outputs |= {"split.json": data.file("tasks")} if splitter else {}
        inputs, cost = brought.files(MINARI, data.id), estimates.copying(data.size)
        plan.add(plan.job("split", data.id, spec, inputs, outputs, cost))
        return data


def _refuse_gymnasium(name: str) -> None:
    import gymnasium

    for id, spec in gymnasium.registry.items():
        if name in (names.canonical(id), names.canonical(spec.name)) and spec.namespace != "omrl":
            raise OmrlError(
                f"family: {id} is a Gymnasium environment, not a family of tasks. Say what varies "
                "between its tasks in a subclass of omrl_core.envs.adapter.GymFamily, as "
                "lab/pendulum.py does, and name that: family=lab.pendulum:Pendulum."
            )

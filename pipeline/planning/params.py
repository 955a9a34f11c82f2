"""Reading params.yaml, and what it selects."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from omrl_core import names
from omrl_core.envs.metaworld_names import BY_GOAL, GOALS
from omrl_core.errors import OmrlError, unknown
from omrl_core.jobs import splitting
from omrl_core.presets import recipes
from omrl_core.resolve import checked

from . import file

Seeds = Annotated[int, Field(ge=1, le=1000)]
TaskSeed = Annotated[int, Field(ge=0, le=2**31 - 1)]
Budget = Annotated[int, Field(ge=1, le=100_000)]
Preset = Literal["fast", "paper"]
Section = dict[str, Any]

_TOP: dict[str, tuple[Any, Any]] = {  # each key's type and default
    "suite": (str, "quick"),
    "algo": (Any, None),
    "family": (Any, None),
    "quality": (Any, None),
    "preset": (Preset, "fast"),
    "seeds": (Seeds | None, None),
    "task_seed": (TaskSeed, 0),
    "data_seed": (Any, None),
    "split": (Any, None),
    "split_seed": (TaskSeed | None, None),
    "device": (Literal["auto", "cpu", "cuda"], "auto"),
    "cluster": (str, "local"),
    "source": (Literal["collect", "downloaded"], "collect"),
    "extensions": (str, "lab"),
    "collect": (Section, {}),
    "train": (Section, {}),
    "evaluate": (Section, {}),
    "sweep": (Section, {}),
    "report": (Section, {}),
    "learners": (dict[str, Section | None], {}),
    "algos": (dict[str, Section], {}),
    "suites": (dict[str, Section], {}),
}
_SUITE: dict[str, tuple[Any, Any]] = {
    "family": (Any, "point-robot"),
    "quality": (Any, "expert"),
    "algo": (Any, "gcc"),
    "seeds": (Seeds, 1),
    "paper_seeds": (Seeds | None, None),
    "seeds_of": (dict[str, Seeds], {}),
    "own_data": (Any, None),  # the families in which every seed has its own dataset
    "split": (Any, "random"),
    "protocol": (Literal["gcc", "retro"], "gcc"),
    "curves": (bool, False),
    "toy": (bool, False),
    "also": (list[Section], []),
}
_BLOCK: dict[str, tuple[Any, Any]] = dict.fromkeys(("family", "quality", "algo"), (Any, None))
_EVALUATE: dict[str, tuple[Any, Any]] = {
    "episodes": (Any, None),
    "curves": (bool | None, None),
}
_SETS = {"metaworld": list(GOALS), "metaworld-hidden": BY_GOAL["hidden"]}
_TRAIN = ("steps", "backbone", "dense_critic")


class Run(NamedTuple):
    family: str
    quality: str
    algo: str


@dataclass(frozen=True)
class Params:
    written: dict[str, Any]  # the file as it is
    top: dict[str, Any]  # checked, with defaults filled in
    suite: dict[str, Any]

    def seeds(self, run: Run) -> int:
        paper = self.suite["paper_seeds"] if self.top["preset"] == "paper" else None
        own = self.suite["seeds_of"].get(run.algo) or self.suite["seeds_of"].get(run.family)
        return self.top["seeds"] or paper or own or self.suite["seeds"]

    def data_seeds(self, run: Run) -> list[int]:
        """Of the dataset that each training seed gets."""
        asked = self.top["data_seed"]
        if asked == "each" or (asked is None and run.family in self.suite["own_data"]):
            return list(range(self.seeds(run)))
        return [asked or 0] * self.seeds(run)

    @property
    def data_preset(self) -> str:
        """Of the datasets that are collected."""
        return self.top["collect"]["preset"] or self.top["preset"]

    @property
    def budgets(self) -> list[int | None]:
        """An online rule's episodes, rising. None is the preset's or the algorithm's own."""
        return self.top["evaluate"]["episodes"] or [None]

    @property
    def seed_counts(self) -> int | str:
        """How many seeds the runs have: `2`, or `1 to 3`."""
        least, most = (end(map(self.seeds, self.runs())) for end in (min, max))
        return least if least == most else f"{least} to {most}"

    @property
    def curves(self) -> bool:
        asked = self.top["evaluate"]["curves"]
        return self.suite["curves"] if asked is None else asked

    def runs(self) -> list[Run]:
        """The suite's runs, with `family`, `quality` and `algo` replacing its choices.

        A chosen family keeps what the suite runs on it; any other gets the suite's first row.
        """
        chosen = {key: _listed(self.top[key], key) for key in _BLOCK if self.top[key] is not None}
        where = f"suites.{self.top['suite']}"
        also = [_filled(block, _BLOCK, f"{where}.also") for block in self.suite["also"]]
        blocks = [
            {key: _listed(block.get(key) or self.suite[key], key) for key in _BLOCK}
            for block in [{}, *also]
        ]
        families = chosen.get("family") or [f for block in blocks for f in block["family"]]
        runs = (
            Run(family, quality, pick("algo", algo, self.top["algos"]))
            for family in families
            for block in [block for block in blocks if family in block["family"]] or blocks[:1]
            for quality in chosen.get("quality", block["quality"])
            for algo in chosen.get("algo", block["algo"])
        )
        return sorted(set(runs))


def read(path: Path = Path("params.yaml")) -> Params:
    written = file.read(path)
    top = _filled(written, _TOP, "")
    top["suite"] = pick("suite", top["suite"], top["suites"])
    top["evaluate"] = _filled(top["evaluate"], _EVALUATE, "evaluate")
    preset = {"preset": top["collect"].get("preset")}  # the collector checks the other keys
    top["collect"] = top["collect"] | _filled(preset, {"preset": (Preset | None, None)}, "collect")
    _refuse_unknown(top["train"], _TRAIN, "train")
    top["evaluate"]["episodes"] = _budgets(top["evaluate"]["episodes"])
    top["data_seed"] = _data_seed(top["data_seed"])
    for section in ("learners", "algos"):
        for name in top[section]:  # these names go into paths
            if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,79}", name, re.ASCII):
                raise OmrlError(
                    f"{section}: '{name}' may hold only letters, digits, - and _, up to 80 of them."
                )
    for section in ("learners", "algos", "suites"):
        _refuse_twins(section, {name: names.canonical(name) for name in top[section]})
    top["learners"] = {name: entry or {} for name, entry in top["learners"].items()}
    for name, algo in top["algos"].items():
        if ":" in str(algo.get("learner")):
            raise OmrlError(
                f"algos.{name}.learner: give the name of an entry of `learners`, and put the class "
                f"there, as in `{name}: {{learner: {algo['learner']}}}`."
            )
        known = [*recipes.learners(), *top["learners"]]
        algo["learner"] = pick(f"algos.{name}.learner", str(algo.get("learner")), known)
        if "rule" not in algo:
            raise OmrlError(f"algos.{name}: it has no `rule`. Add one, such as `rule: offline`.")
    if Path.cwd().is_relative_to(Path(top["extensions"]).resolve()):
        raise OmrlError("extensions: it holds the whole workspace. Name a folder such as `lab`.")
    suite = _filled(top["suites"][top["suite"]], _SUITE, f"suites.{top['suite']}")
    suite["seeds_of"] = {names.canonical(k): seeds for k, seeds in suite["seeds_of"].items()}
    valid = [*map(names.canonical, top["algos"]), *names.BUILT_IN["family"]]
    _refuse_unknown(suite["seeds_of"], valid, f"suites.{top['suite']}.seeds_of")
    own = f"suites.{top['suite']}.own_data"
    suite["own_data"] = _listed(suite["own_data"], own) if suite["own_data"] else []
    _refuse_unknown(suite["own_data"], names.BUILT_IN["family"], own)
    top["split"] = splitting.parse(suite["split"] if top["split"] is None else top["split"])
    top["cluster"] = _cluster(top["cluster"].strip().lower())
    params = Params(written, top, suite)
    shorts = {name: name for name in names.BUILT_IN["family"]}
    _refuse_twins("family", shorts | {run.family: names.short(run.family) for run in params.runs()})
    return params


def _refuse_twins(where: str, reported: Mapping[str, str]) -> None:
    """`reported` holds each name as tables and dataset ids would write it."""
    first: dict[str, str] = {}
    for name, shown in reported.items():
        if first.setdefault(shown, name) != name:
            raise OmrlError(
                f"{where}: '{first[shown]}' and '{name}' would both be called '{shown}', and their "
                "results would be mixed. Rename one."
            )


def _budgets(given: Any) -> list[int]:
    words = [] if given is None else _listed(given, "evaluate.episodes")
    return sorted({checked(Budget, word, "evaluate.episodes") for word in words})


def _data_seed(given: Any) -> int | str | None:
    if given is None:
        return None
    if (word := str(given).strip().lower()) == "each":
        return word
    if not word.isdecimal():
        raise OmrlError(f"data_seed: '{given}' is not valid. Give a number from 0, or `each`.")
    return checked(TaskSeed, word, "data_seed")


def _cluster(address: str) -> str:
    port = re.fullmatch(r"[\w.-]+:(\d{1,5})", address)
    if address not in ("local", "auto") and not (port and int(port[1]) < 1 << 16):
        raise OmrlError(
            f"cluster: '{address}' is not valid. Give `local`, a Ray head's `host:port`, or "
            "`auto` for the Ray cluster that this machine is in."
        )
    if address != "local" and not find_spec("ray"):
        raise OmrlError('cluster: Ray is not installed. Run `pip install "omrl[ray]"`.')
    return address


def _refuse_unknown(given: Iterable[str], valid: Iterable[str], where: str) -> None:
    for key in given:
        if key not in valid:
            raise unknown(where or "params.yaml", key, valid)


def _filled(given: Section, schema: Mapping[str, tuple[Any, Any]], where: str) -> dict[str, Any]:
    _refuse_unknown(given, schema, where)
    filled = {}
    for key, (kind, default) in schema.items():
        value = given.get(key)
        if isinstance(value, str) and kind not in (str, Any):
            value = value.strip().lower()
        absent = value is None or str(value).strip().lower() == "default"
        filled[key] = default if absent else checked(kind, value, f"{where}.{key}".lstrip("."))
    return filled


def _listed(value: Any, key: str) -> list[str]:
    """`a+b`, `a, b` or a list, as canonical names."""
    text = "+".join(map(str, value)) if isinstance(value, list) else str(value)
    listed = [names.canonical(name) for name in re.split(r"[+,\s]+", text) if name]
    if not listed:
        raise OmrlError(f"{key}: it is empty. Name at least one, or write `default`.")
    return [each for name in listed for each in _SETS.get(name, [name])]


def pick(key: str, name: str, valid: Iterable[str]) -> str:
    """The key of `valid` that a name means."""
    spellings = {names.canonical(each): each for each in valid}
    if names.canonical(name) not in spellings:
        raise unknown(key, name, valid)
    return spellings[names.canonical(name)]

"""A trained agent on disk: safetensors and JSON, so loading one runs no code that it holds."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from omrl_core.agents.base import Agent
from omrl_core.compute.seeding import seeded
from omrl_core.compute.streams import Streams
from omrl_core.compute.tensors import detached, load_file, save_file, section
from omrl_core.errors import OmrlError, check_format
from omrl_core.files import sha256, staged
from omrl_core.resolve import load, parameters, references
from omrl_core.types import Spec

FORMAT = 2
MANIFEST, WEIGHTS = "agent.json", "agent.safetensors"

# Format 1 named one of these classes, where later formats give `module:object`.
FORMAT_1_KINDS = {
    "LatentAgent": "omrl_core.agents.context:ContextAgent",
    "EnsembleAgent": "omrl_core.methods.uncertainty.agent:EnsembleAgent",
    "GoalAgent": "omrl_core.methods.gcc_plus.agent:GoalAgent",
    "GradientAgent": "omrl_core.methods.macaw.agent:GradientAgent",
    "RecurrentAgent": "omrl_core.methods.borel.agent:RecurrentAgent",
    "BlindAgent": "omrl_core.methods.controls.agent:BlindAgent",
    "OracleAgent": "omrl_core.methods.controls.agent:OracleAgent",
}


@dataclass
class Checkpoint:
    """One seed's agent, on the CPU, with its earlier snapshots and what trained it."""

    agent: Agent
    training: dict[str, Any]
    snapshots: dict[str, Tensor] = field(default_factory=dict)  # keys are `step/weight`

    @staticmethod
    def of_member(
        population: Agent, snapshots: Mapping[str, Tensor], member: int, training: dict[str, Any]
    ) -> "Checkpoint":
        def own(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
            if members == 1:
                return detached(state)
            return detached({k: v.unflatten(0, (members, -1))[member] for k, v in state.items()})

        members = len(population.normaliser.obs_mean)
        agent = _build(type(population), population.spec, _stored_config(population))
        agent.load_state_dict(own(population.state_dict()))
        return Checkpoint(agent, training, own(snapshots))

    def earlier(self) -> Iterator[tuple[int, Agent]]:
        """The agent as it was at each snapshot's step."""
        for step in sorted({int(key.partition("/")[0]) for key in self.snapshots}):
            agent = _build(type(self.agent), self.agent.spec, self.agent.config)
            agent.load_state_dict(section(self.snapshots, f"{step}/"))
            yield step, agent

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        if folder.is_file() or (folder.exists() and any(folder.iterdir())):
            raise OmrlError(f"{folder} exists. Save the checkpoint to a new folder.")
        with staged(folder) as draft:
            draft.mkdir()
            final = detached(self.agent.state_dict(), "final/")
            save_file(final | detached(self.snapshots, "snapshots/"), draft / WEIGHTS)
            manifest = {
                "format": FORMAT,
                "kind": f"{type(self.agent).__module__}:{type(self.agent).__name__}",
                "spec": asdict(self.agent.spec),
                "config": self.agent.config,
                "training": self.training,
                "sha256": sha256(draft / WEIGHTS),
            }
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1, sort_keys=True))

    @staticmethod
    def load(folder: Path | str, trust: Collection[str] = ()) -> "Checkpoint":
        """Beyond omrl, it imports only what `trust` names, as `module` or `module:object`."""
        folder = Path(folder)
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            check_format(folder / MANIFEST, manifest.get("format"), FORMAT)
            if sha256(folder / WEIGHTS) != manifest["sha256"]:
                raise ValueError(f"{WEIGHTS} does not match its checksum")
            name = manifest["kind"] if manifest["format"] > 1 else FORMAT_1_KINDS[manifest["kind"]]
            _refuse_strangers(
                folder, [name.partition(":")[0], *references(manifest["config"])], trust
            )
            if not issubclass(kind := load(name), Agent):
                raise TypeError(f"{name} is not an Agent")
            agent = _build(kind, Spec(**manifest["spec"]), manifest["config"])
            weights = load_file(folder / WEIGHTS)
            agent.load_state_dict(section(weights, "final/"))
            return Checkpoint(agent, manifest["training"], section(weights, "snapshots/"))
        except (AttributeError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise OmrlError(
                f"The checkpoint {folder} is missing or damaged ({type(error).__name__}: {error}). "
                "Restore it or train it again; if its agent is your own, its code may have changed."
            ) from error


def _stored_config(agent: Agent) -> dict[str, Any]:
    """The agent's arguments, as loading it will find them."""
    try:
        return json.loads(json.dumps(agent.config))
    except TypeError as error:
        raise OmrlError(
            f"{type(agent).__name__} cannot be saved: {error}. Give it only its spec, numbers, "
            "text, lists and dicts, and let it build its own networks."
        ) from None


def refuse_unsaved(agent: Agent) -> None:
    """Stop if a checkpoint would give the agent back with another number or array on it."""
    rebuilt = dict(_build(type(agent), agent.spec, _stored_config(agent)).named_modules())
    for path, module in agent.named_modules():
        for name, value in vars(module).items():
            if name != "training" and isinstance(
                value, int | float | np.ndarray | np.number | Tensor
            ):
                held = value.detach().cpu() if isinstance(value, Tensor) else value
                if not np.array_equal(held, getattr(rebuilt.get(path), name, np.nan)):
                    raise OmrlError(
                        f"{type(agent).__name__}'s {f'{path}.{name}'.lstrip('.')} would be lost "
                        "from its checkpoint. Make it an argument or a buffer of the agent, or "
                        "keep it in the learner."
                    )


def _refuse_strangers(folder: Path, modules: list[str], trust: Collection[str]) -> None:
    named = {name.partition(":")[0] for name in ([trust] if isinstance(trust, str) else trust)}
    if strangers := sorted({m for m in modules if not m.startswith("omrl_core.")} - named):
        raise OmrlError(
            f"loading {folder} would import {', '.join(map(repr, strangers))}. "
            f"If that is your own code, pass it as trust={strangers!r}."
        )


def _build(kind: type[Agent], spec: Spec, config: Mapping[str, Any]) -> Agent:
    members = {"rng": Streams([0])} if "rng" in parameters(kind) else {}
    with seeded():  # first weights are drawn, and the caller's generators must not feel it
        return kind(spec, **members, **config).requires_grad_(False).eval()

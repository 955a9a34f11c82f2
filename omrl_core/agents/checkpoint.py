"""A trained agent on disk: safetensors and JSON, so loading one runs none of its code."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from omrl_core.agents.base import Agent
from omrl_core.compute.resume import detached, section
from omrl_core.compute.streams import Streams
from omrl_core.errors import OmrlError, check_format
from omrl_core.files import sha256, staged
from omrl_core.resolve import load
from omrl_core.types import Spec

FORMAT = 1
MANIFEST, WEIGHTS = "agent.json", "agent.safetensors"

# The only classes that a checkpoint can name, and their modules.
KINDS = {
    "LatentAgent": "latent",
    "EnsembleAgent": "ensemble",
    "GoalAgent": "goal",
    "GradientAgent": "gradient",
    "RecurrentAgent": "recurrent",
    "BlindAgent": "controls",
    "OracleAgent": "controls",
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
            members = len(population.normaliser.obs_mean)
            return detached({k: v.unflatten(0, (members, -1))[member] for k, v in state.items()})

        agent = _build(type(population), population.spec, population.config)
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
                "kind": type(self.agent).__name__,
                "spec": asdict(self.agent.spec),
                "config": self.agent.config,
                "training": self.training,
                "sha256": sha256(draft / WEIGHTS),
            }
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1, sort_keys=True))

    @staticmethod
    def load(folder: Path | str, trust: Collection[str] = ()) -> "Checkpoint":
        folder = Path(folder)
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            check_format(folder / MANIFEST, manifest.get("format"), FORMAT)
            if sha256(folder / WEIGHTS) != manifest["sha256"]:
                raise ValueError(f"{WEIGHTS} does not match its checksum")
            kind = load(f"omrl_core.agents.{KINDS[manifest['kind']]}:{manifest['kind']}")
            agent = _build(kind, Spec(**manifest["spec"]), manifest["config"])
            weights = load_file(folder / WEIGHTS)
            agent.load_state_dict(section(weights, "final/"))
            return Checkpoint(agent, manifest["training"], section(weights, "snapshots/"))
        except (AttributeError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise OmrlError(
                f"The checkpoint {folder} is missing or damaged ({type(error).__name__}: {error}). "
                "Restore it or train it again."
            ) from error


def _build(kind: type[Agent], spec: Spec, config: Mapping[str, Any]) -> Agent:
    return kind(spec, Streams([0]), **config).requires_grad_(False)

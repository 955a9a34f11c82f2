"""From a dataset and a recipe to one checkpoint per seed."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omrl_core.agents.checkpoint import Checkpoint, refuse_unsaved
from omrl_core.compute.device import choose, has_bfloat16
from omrl_core.compute.layers import use_bfloat16
from omrl_core.compute.loop import fit
from omrl_core.compute.seeding import seeded
from omrl_core.compute.streams import Streams
from omrl_core.data.dataset import Dataset
from omrl_core.data.sampler import Data, Sampler
from omrl_core.errors import OmrlError
from omrl_core.learners.base import BatchedLearner, Learner, Options, allows, critic_reward
from omrl_core.learners.watch import watching
from omrl_core.resolve import load


class Trained(NamedTuple):
    checkpoint: Checkpoint
    log: list[dict[str, Any]]  # rows of phase, step, metric and value


def build(dataset: Dataset, recipe: Options, seeds: Sequence[int], device: str = "cpu") -> Learner:
    """`recipe` comes from `presets.recipes.learner`. Only a batched learner takes several seeds."""
    kind, rng = load(recipe["use"]), Streams(seeds, device)
    dense = critic_reward(recipe) == "dense"
    shaping = recipe["return_weight"], recipe["label_noise"]
    sampler = Sampler(dataset, rng, recipe["normalise"], dense, *shaping)
    with seeded(seeds[0], "build", rng.device):
        if issubclass(kind, BatchedLearner):
            learner = kind(sampler, **recipe["options"])
        else:
            with rng.device:
                learner = kind(Data(sampler), **recipe["options"]).to(rng.device)
    if not isinstance(getattr(learner, "agent", None), kind.produces):
        raise OmrlError(f"{recipe['use']} must set self.agent to a {kind.produces.__name__}.")
    if recipe["bfloat16"] and has_bfloat16(device):
        use_bfloat16(learner)
    return learner


def train(
    dataset: Dataset,
    recipe: Options,
    seeds: Sequence[int],
    device: str = "auto",
    scratch: Path | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
    watch: Mapping[int, Path] | None = None,
) -> list[Trained]:
    """Train on every task of `dataset`: the seeds as one network if the learner allows, or in turn.

    `scratch` outlives a kill, and `watch` gives each seed's TensorBoard folder.
    """
    device, batched = choose(device), allows(recipe, "batch")
    groups = [list(seeds)] if batched else [[seed] for seed in seeds]
    results = []
    for index, group in enumerate(groups):

        def advance(fraction: float, index: int = index) -> None:
            progress((index + fraction) / len(groups))

        learner = build(dataset, recipe, group, device)
        # Named by its seeds, so that no other group takes this one's state for its own.
        own = scratch and scratch / f"seeds-{'-'.join(map(str, group))}"
        phases = learner.phases()
        if not batched:
            refuse_unsaved(learner.agent)  # now, if it can be told, and not after the training
        with watching(watch, group) as report:
            settings = recipe["snapshots"], own, advance, recipe["execution"], report
            history = fit(learner, phases, learner.rng, learner.export, *settings)
        with seeded(group[0], "export", learner.rng.device):
            agent = learner.eval().export()
        if not batched:
            refuse_unsaved(agent)
        for member, seed in enumerate(group):
            training = {**_source(dataset), "seed": seed, "recipe": recipe}
            checkpoint = Checkpoint.of_member(agent, history.snapshots, member, training)
            results.append(Trained(checkpoint, history.rows(phases, member)))
    return results


def _source(dataset: Dataset) -> dict[str, Any]:
    facts = "family", "quality", "task_ids", "environment", "tasks", "families"
    task_seed = dataset.meta.provenance.get("task_seed")
    return {name: getattr(dataset.meta, name) for name in facts} | {"task_seed": task_seed}

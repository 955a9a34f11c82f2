"""The stored policies that made a dataset's episodes, to be run again in other tasks.

A dataset may come from anyone. It only chooses, by checksum, among the files that ship with omrl
and those that the user names.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from omrl_core.collect.base import Order
from omrl_core.collect.behaviour import Behaviour, Weights, actor
from omrl_core.collect.stored import FOLDER, located, robot
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.files import sha256
from omrl_core.types import Actor, Array, Behaviours

STEPS, TOLERANCE = 10, 0.01  # how many of an episode's actions a checkpoint must repeat, how nearly
OTHERWISE = "or set the rule's option `open_loop` to repeat recorded actions instead."


def files(meta: Meta, named: Sequence[str]) -> list[Path]:
    """Those of the policies that made a dataset; none if another collector did."""
    if meta.provenance.get("collector") != "stored":
        return []
    listed = meta.provenance.get("policies")
    if not (listed and isinstance(listed, list) and all(isinstance(one, dict) for one in listed)):
        raise _unlike(meta, "does not list its stored policies")
    known = {sha256(path): path for path in [*FOLDER.glob("*.safetensors"), *map(located, named)]}
    for one in listed:
        if (checksum := str(one.get("sha256"))) not in known:
            raise OmrlError(
                f"a shifted context of {meta.family} runs the policy {str(one.get('name'))[:80]!r} "
                f"(SHA-256 {checksum[:64]!r}), which made its data, and that file is missing or "
                "has changed. Name it under collect.stored.policies (in Python, stored_policies=), "
                f"collect the data again, {OTHERWISE}"
            )
    return list(dict.fromkeys(known[one["sha256"]] for one in listed))


def behaviours(data: Dataset, family: TaskFamily, named: Sequence[str]) -> Behaviours | None:
    """None if no stored policy made the data."""
    if not (paths := files(data.meta, named)):
        return None
    body, spec, made = robot(family), family.spec, data.meta.provenance
    task_seed, data_seed = made.get("task_seed", -1), made.get("data_seed", 0)
    if not all(isinstance(n, int) and n >= 0 for n in (task_seed, data_seed, *data.meta.task_ids)):
        raise _unlike(data.meta, "does not state its seeds")
    if data.spec != spec or not data.meta.tasks:
        raise _unlike(data.meta, f"does not hold tasks of {family.name}")
    tasks, checkpoints = np.array(data.meta.tasks), list[Weights]()
    for path in paths:
        agent = Behaviour.read(path)
        agent.check_fit(body, tasks, path)
        checkpoints += agent.checkpoints

    def maker(index: int) -> Weights:
        """The checkpoint that, given the collector's noise, repeats the episode's actions.

        Nothing else tells it: a dataset does not record which one `medium` chose in each task.
        """
        task, episode = data.task[index], data.episodes(np.array([index]))
        own, number = tasks[[task]], index - np.searchsorted(data.task, task)
        order = Order(body, own, [data.meta.task_ids[task]], task_seed, 1, data_seed=data_seed)
        noise, view = order.normal(data.meta.quality, int(number)), body.view(own)
        steps = range(min(STEPS, episode.lengths[0]))

        def error(weights: Weights) -> float:
            act = actor([weights], view, noise)
            again = np.stack([act(episode.obs[:, t], np.zeros(1))[0] for t in steps], 1)
            return abs(again - episode.actions[:, steps]).max()

        if not error(nearest := min(checkpoints, key=error)) < TOLERANCE:
            raise _unlike(data.meta, "holds an episode that its stored policies did not make")
        return nearest

    def of(episodes: Array, rng: np.random.Generator) -> Actor:
        noise = rng.normal(size=(spec.horizon, len(episodes), spec.act))
        act = actor(list(map(maker, episodes)), body.view(tasks[data.task[episodes]]), noise)
        return lambda obs, reward: act(obs, reward)[0]

    return of


def _unlike(meta: Meta, fault: str) -> OmrlError:
    return OmrlError(
        f"a shifted context cannot be run: the training data of {meta.family} {fault}. "
        f"Collect or download it again, {OTHERWISE}"
    )

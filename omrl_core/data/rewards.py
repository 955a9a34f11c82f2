"""Checking recorded rewards against the task family that is said to have given them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from omrl_core.data.formats.boundaries import Cut
from omrl_core.data.formats.rows import Log
from omrl_core.envs.base import ArrayFamily, BatchEnv, Step, TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.types import Array


class Tolerance(NamedTuple):
    share: float  # of a reward, by which the recorded one may differ
    margin: float  # on top of that
    steps: float  # the share of a task's rewarded steps that may differ by more


EXACT = Tolerance(0.01, 0.01, 0.01)  # folder names round a task's parameters to three decimals
SIMULATED = Tolerance(0.05, 0.02, 0.5)  # simulators differ between versions, most at contacts
REPLAYED = Tolerance(0.03, 0.01, 0.25)  # the observations agree here, so rewards nearly must
SAMPLED_STEPS = 40  # of each task, where a simulator must run them
REPLAYED_STEPS = 100
_SAME_PLACE = 2e-3  # a replay counts for as long as its observations stay this near
_OTHER_DYNAMICS = 0.02  # a gap that no rounding opens in one step
_HAND, _OBJECT, _FRAME = slice(3), slice(4, 7), slice(18)  # in Meta-World's observations


def check(cuts: Sequence[Cut], family: TaskFamily, tasks: Array, log: Log) -> bool:
    """Refuse rewards that the family would not give. Returns whether it agrees with the terminals.

    Dense rewards recorded for a sparse family are replaced by the sparse ones.
    """
    if isinstance(family, ArrayFamily):
        return _recompute(cuts, family, tasks, log)
    agreed, starts = [], []
    for cut, task in zip(cuts, tasks, strict=True):
        env = family.make(task[None])
        if hasattr(env, "restore"):
            agreed += _restart(cut, family, env)
        else:
            starts.append(_replay(cut, family, env, log))
    if family.group == "metaworld":
        _check_starts(cuts, family, np.array(starts))
    return 2 * sum(agreed) > len(agreed) if agreed else family.group != "metaworld"


def _recompute(cuts: Sequence[Cut], family: ArrayFamily, tasks: Array, log: Log) -> bool:
    """Such a family can repeat any recorded step."""
    runs = []
    for cut, task in zip(cuts, tasks, strict=True):
        vectors = np.repeat(task[None], len(cut.ends), 0)
        moved, dense = family.step(vectors, cut.rows.obs, cut.rows.actions)
        runs.append((cut, vectors, moved, dense, family.outcome(vectors, moved, dense)))
    if all(
        step.dense_reward is not None and not _wrong(cut.rows.rewards, dense, EXACT).any()
        for cut, _, _, dense, step in runs
    ):
        log.note(f"The rewards are the dense ones of {family.name}; sparse ones were derived.")
        for cut, vectors, moved, _, _ in runs:
            sparse = family.outcome(vectors, moved, cut.rows.rewards).reward.astype(np.float32)
            cut.rows = replace(cut.rows, rewards=sparse, dense_rewards=cut.rows.rewards)
    for cut, *_, step in runs:
        _compare(cut, family, np.arange(len(cut.ends)), step.reward, EXACT)
    agreed = np.concatenate([step.terminated[cut.terminals] for cut, *_, step in runs])
    return 2 * agreed.sum() > len(agreed)


def _restart(cut: Cut, family: TaskFamily, env: Any) -> list[bool]:
    """Simulate single steps from recorded observations. Returns which terminal ones end there."""

    def step(row: np.integer) -> Step:
        env.reset(np.zeros(1, np.int64))
        env.restore(cut.rows.obs[None, row])
        return env.step(cut.rows.actions[None, row])

    rows = np.random.default_rng(0).permutation(len(cut.ends))[:SAMPLED_STEPS]
    _compare(cut, family, rows, np.array([step(row).reward[0] for row in rows]), SIMULATED)
    return [bool(step(row).terminated[0]) for row in np.flatnonzero(cut.terminals)[:SAMPLED_STEPS]]


def _replay(cut: Cut, family: TaskFamily, env: BatchEnv, log: Log) -> Array:
    """Repeat the first episode's actions. Returns the observation that the family starts from."""
    rows, shown = cut.rows, _FRAME if family.group == "metaworld" else slice(None)
    seed = -1 if rows.seeds is None else int(rows.seeds[0])
    seeded = seed >= 0
    obs = start = env.reset(np.array([max(seed, 0)]))[0].copy()
    rewards = []
    for row in range(min(int(cut.ends.argmax()) + 1, REPLAYED_STEPS)):
        gap = np.abs(obs - rows.obs[row])[shown].max()
        if row == 1 and gap > _OTHER_DYNAMICS and seeded and family.group != "metaworld":
            raise _contradiction(
                cut,
                f"from the same seed and action, {family.name} reaches an observation that is "
                f"{gap:.3g} off, so its rewards are another task's",
            )
        if gap > _SAME_PLACE:
            break
        step = env.step(rows.actions[None, row])
        obs = step.obs[0]
        rewards.append(step.reward[0])
        if step.terminated[0]:
            break
    _compare(cut, family, np.arange(len(rewards)), np.array(rewards), REPLAYED)
    log.counts["Tasks whose rewards could not be checked, as no episode repeats: {}"] += not rewards
    return start


def _check_starts(cuts: Sequence[Cut], family: TaskFamily, starts: Array) -> None:
    """In Meta-World the task sets the start, so other starts mean other tasks and rewards.

    A few may differ: in `disassemble`, rounding a task can throw its object aside.
    """
    recorded = np.array([cut.rows.obs[0] for cut in cuts])
    # With np.abs, mypy takes half a minute over this line.
    hand, thing = (abs(recorded[:, None, at] - starts[:, at]).max(-1) for at in (_HAND, _OBJECT))
    at_home, in_place = np.diag(hand) < 0.01, np.diag(thing) < 0.01
    whole = np.array([cut.ends.argmax() + 1 == family.spec.horizon for cut in cuts])
    wrong = ~(at_home & in_place) & (at_home | whole)  # or it may start in mid-episode
    misplaced = wrong & ~in_place & (thing < 1e-3).any(1)
    if misplaced.any() or wrong.mean() > 0.75:
        i = int((misplaced if misplaced.any() else wrong).argmax())
        raise _contradiction(
            cuts[i],
            f"it starts with the hand and the object at {_text(recorded[i])}, and {family.name} "
            f"starts this task with them at {_text(starts[i])}, so its rewards are another task's",
        )


def _text(obs: Array) -> str:
    return " and ".join(f"({', '.join(f'{x:.2f}' for x in obs[at])})" for at in (_HAND, _OBJECT))


def _wrong(recorded: Array, given: Array, tolerance: Tolerance) -> Array:
    return ~np.isclose(recorded, given, tolerance.share, tolerance.margin)


def _compare(cut: Cut, family: TaskFamily, rows: Array, given: Array, tolerance: Tolerance) -> None:
    recorded = cut.rows.rewards[rows]
    wrong = _wrong(recorded, given, tolerance)
    if wrong.sum() > tolerance.steps * ((recorded != 0) | (given != 0)).sum():
        first = wrong.argmax()
        raise _contradiction(
            cut,
            f"{family.name} gives other rewards in {wrong.sum():,} of the {len(rows):,} steps "
            f"checked, such as {given[first]:.4g} for the recorded {recorded[first]:.4g}",
        )


def _contradiction(cut: Cut, what: str) -> OmrlError:
    return OmrlError(
        f"{cut.task.places['rewards']}: {what}. Check --family, the order of --tasks and "
        "--action-range, or leave out --family to train without evaluation."
    )

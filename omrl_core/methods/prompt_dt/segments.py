"""From a context to whole episodes, and from those to segments of consecutive steps."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from omrl_core.compute.batch import Windows
from omrl_core.compute.normaliser import Normaliser
from omrl_core.types import Context, Episodes


def demonstrations(context: Context) -> Episodes:
    """[T, E]: the context's episodes, of which those that do not count have length 0."""
    episodes, counted = context.episodes, context.weights > 0
    kept = np.asarray(counted.any(-1))
    if np.array_equal(counted, episodes.valid & kept[..., None]):
        return replace(episodes, lengths=episodes.lengths * kept)
    return Episodes.stack([stitched(context)])


def stitched(context: Context) -> Episodes:
    """[T]: an episode made of loose transitions. Step t is the one whose timestep is nearest t.

    Their own episodes would give exact returns-to-go, but from steps that are not in the context.
    """
    episodes, counted = context.episodes, context.weights > 0
    known, t = np.asarray(counted.any(1)), np.arange(counted.shape[-1])
    step = np.where(known[:, None], np.abs(t - t[:, None]), len(t)).argmin(-1)
    task = np.arange(len(known))[:, None]
    episode = counted.argmax(1)[task, step]
    lengths = (known * (t + 1)).max(1)
    real = t < lengths[:, None]
    obs = np.zeros_like(episodes.obs[:, 0])
    obs[:, 1:] = episodes.obs[task, episode, step + 1] * real[..., None]
    obs[:, :-1][real] = episodes.obs[task, episode, step][real]
    actions = episodes.actions[task, episode, step] * real[..., None]
    rewards = episodes.rewards[task, episode, step] * real
    return Episodes(obs, actions, rewards, lengths, np.zeros(len(known), bool))


def as_windows(episodes: Episodes, normaliser: Normaliser) -> Windows:
    """[B, H] from episodes [B], as `Data.episodes` gives them in training."""
    obs, t = normaliser.obs(episodes.obs), np.arange(episodes.rewards.shape[-1])
    done = episodes.terminated[:, None] & (t == episodes.lengths[:, None] - 1)
    to_go = episodes.rewards[:, ::-1].cumsum(1, np.float64)[:, ::-1].astype(np.float32)
    mask = torch.tensor(episodes.valid, device=obs.device)
    steps = Windows(
        obs[:, :-1],
        torch.tensor(episodes.actions).to(obs),
        normaliser.rewards(episodes.rewards),
        obs[:, 1:],
        torch.tensor(done).to(obs),
        mask,
        torch.tensor(t, device=obs.device).expand_as(mask),
        torch.tensor(to_go).to(obs),
    )
    return masked(steps, mask)


def cut(episodes: Windows, starts: Tensor, length: int) -> Windows:
    """[B, length]: each episode's steps from its start on, padded where it ends sooner."""
    count, horizon = episodes.mask.shape
    rows = torch.arange(count, device=starts.device)[:, None]
    at = starts[:, None] + torch.arange(length, device=starts.device)
    return masked(Windows(*(x[rows, at.clamp(max=horizon - 1)] for x in episodes)), at < horizon)


def masked(steps: Windows, keep: Tensor) -> Windows:
    """With padding in place of the steps [B, L] that are not marked in `keep`."""
    return Windows(*(x * (keep[..., None] if x.ndim > keep.ndim else keep) for x in steps))


def pooled(windows: Windows) -> Windows:
    """[T · n, L] from [T, n, L]."""
    return Windows(*(x.flatten(0, 1) for x in windows))

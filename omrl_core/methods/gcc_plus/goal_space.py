"""Where goals lie, and what an episode's rewards say of it. The geometry behind `gcc-plus`."""

import numpy as np
import torch
from torch import Tensor

from omrl_core.methods.gcc.rule import diverse
from omrl_core.methods.gcc_plus.agent import GoalAgent
from omrl_core.types import Array, Episodes

NEIGHBOURS = 6  # training goals that a hypothesis lies among
STEPS, PAIRS = 40, 1024  # steps kept of an episode, and pairs of them that weigh a hypothesis
MOST_STEPS = 800  # that the pairs are drawn from, however large the budget

# Lengths are in units of the training goals' largest spread, and reward levels run from 0 to 1.
AXIS_CUT = 0.03  # the share of the largest variance below which an axis counts as `across`
TOUR_CANDIDATES = 8  # draws that each stop of a tour is the farthest of
FIRST_STOP = 2  # shares of the time that a tour's first stop gets, to grasp things
LEVEL_POWER = 2  # how much a pair counts for its better step being a good one
REWARD_SLOPE = 20  # a pair counts in full once its reward levels differ by 1 / this
DISTANCE_SLOPE = 5  # and its places by 1 / this
ALIKE_WITHIN = 0.3  # the distance `across` at which a pair's weight has fallen to a quarter
NEARER_BY = 0.05  # the scale on which one step is nearer to a goal than another
IDLE_PACE = 0.5  # the share of its mean move that every step counts for, moving or not
SHORTFALL_SLOPE = 4  # a return is an outright failure once it is 1 / this short of the data's
LEAST_SHORTFALL = 0.15  # so that the radius of the search never shrinks to nothing
OUT_OF_REACH = 7  # radii, beyond which nearness is as good as 0, and its exponential is slow

Steps = tuple[Tensor, Tensor]  # states [N, Z], as values of z, and their rewards [N]


class GoalSpace:
    """Distances are in the observations' own units, over the largest spread of the training tasks'
    z. They are taken `along` the directions in which that z varies, or `across` them."""

    def __init__(self, agent: GoalAgent) -> None:
        self.agent, self.known = agent, agent.embeddings[0]
        self.centre = self.known.mean(0)
        unit = agent.normaliser.obs_std[0]
        centred = (self.known - self.centre) * unit
        variance, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        largest = variance.max().clamp(min=1e-12)
        kept = 1 / (1 + (AXIS_CUT * largest / variance.clamp(min=1e-20)) ** 2)  # a soft cut
        axes = unit[:, None] * axes / largest.sqrt()
        self.along, self.across = axes * kept.sqrt(), axes * (1 - kept).sqrt()
        places = self.known @ self.along
        self.neighbours = torch.cdist(places, places).argsort(1)[:, : NEIGHBOURS + 1]

    def draw(self, count: int, rng: np.random.Generator) -> Tensor:
        """[count, Z]: training tasks' z, each moved at random within its neighbours' span."""
        index = torch.from_numpy(rng.integers(len(self.known), size=count))
        offsets = self.known[self.neighbours[index]] - self.known[index][:, None]
        mix = rng.normal(size=(count, 1, offsets.shape[1])) * rng.random((count, 1, 1))
        return self.known[index] + (torch.from_numpy(mix).float() @ offsets)[:, 0] / NEIGHBOURS**0.5

    def tour(self, stops: int, tasks: int, rng: np.random.Generator) -> Tensor:
        """[H, T, Z]: far-apart goals in turn."""
        route = [self.centre.expand(tasks, -1)] * FIRST_STOP
        for _ in range(stops - 1):
            candidates = self.draw(TOUR_CANDIDATES * tasks, rng).view(TOUR_CANDIDATES, tasks, -1)
            route.append(diverse(candidates, route))
        horizon = self.agent.spec.horizon
        return torch.stack(route)[torch.arange(horizon) * len(route) // horizon]

    def agreement(self, z: Tensor, seen: list[Steps], rng: np.random.Generator) -> Tensor:
        """[len(z)]: the share of pairs of steps in which the better rewarded is nearer the goal."""
        if not seen:
            return torch.zeros(len(z))
        states, rewards = map(torch.cat, zip(*seen, strict=True))
        if len(states) > MOST_STEPS:
            kept = torch.from_numpy(rng.choice(len(states), MOST_STEPS, replace=False))
            states, rewards = states[kept], rewards[kept]
        along, across = states @ self.along, states @ self.across
        level = (rewards - rewards.min()) / (rewards.max() - rewards.min()).clamp(min=1e-9)
        # A pair counts if one step is good and clearly better, somewhere else, and otherwise alike.
        weight = level[:, None] ** LEVEL_POWER * (REWARD_SLOPE * (level[:, None] - level)).clamp(
            0, 1
        )
        weight *= (DISTANCE_SLOPE * torch.cdist(along, along)).clamp(max=1)
        weight /= (1 + (torch.cdist(across, across) / ALIKE_WITHIN) ** 2) ** 2
        total = weight.flatten().cumsum(0).numpy()
        if total[-1] == 0:
            return torch.zeros(len(z))
        better, worse = divmod(np.searchsorted(total, total[-1] * rng.random(PAIRS)), len(level))
        distance = torch.cdist(along, z @ self.along)
        return ((distance[worse] - distance[better]) / NEARER_BY).sigmoid().mean(0)

    def subsample(self, episode: Episodes) -> Steps:
        """Some of an episode's steps, spaced by the distance moved as well as by time."""
        obs = episode.obs[1 : episode.lengths + 1]
        states = self.agent.normaliser.obs(obs) - self.agent.goal(torch.zeros(()), episode.obs[0])
        moved = (states @ self.along).diff(dim=0, prepend=states[:1] @ self.along).norm(dim=1)
        path = (moved + IDLE_PACE * moved.mean() + 1e-9).cumsum(0).numpy()
        steps = np.unique(np.searchsorted(path, path[-1] * np.linspace(0, 1, STEPS + 1)[1:]))
        steps = steps.clip(max=len(path) - 1)
        return states[steps.tolist()], torch.from_numpy(episode.rewards[steps])

    def shortfall(self, returns: Array) -> Array:
        """Least where a return matches the data's, and 1 where it fails outright."""
        usual = float(self.agent.returns.mean())
        short = (usual - returns) / max(abs(usual), 1e-9)
        return (SHORTFALL_SLOPE * short).clip(LEAST_SHORTFALL, 1)

    def likeliest(self, z: Tensor, belief: Tensor, tried: Tensor, radius: float) -> Tensor:
        """The hypothesis with most belief within `radius`, but for what `tried` has covered."""

        def near(first: Tensor, second: Tensor) -> Tensor:
            radii = torch.cdist(first @ self.along, second @ self.along) / radius
            return (-radii.clamp(max=OUT_OF_REACH).square()).exp()

        return z[(near(z, z) @ (belief * (1 - near(z, tried)).prod(1))).argmax()]

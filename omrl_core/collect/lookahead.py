"""n-step returns."""

import numpy as np

from omrl_core.types import Array


def look_ahead(rewards: Array, stops: Array, steps: int, discount: float) -> tuple[Array, ...]:
    """Sum up to `steps` rewards [E, H] from each step on, but none past a stop or the horizon.

    Gives the last step that was summed, the discount that it had, and the sum.
    """
    episodes, horizon = np.arange(len(rewards))[:, None], rewards.shape[1]
    reached, returns = np.broadcast_to(np.arange(horizon), rewards.shape), rewards
    weight = np.ones_like(returns)
    for _ in range(min(steps, horizon) - 1):
        goes_on = ~stops[episodes, reached] & (reached < horizon - 1)
        reached, weight = reached + goes_on, np.where(goes_on, discount * weight, weight)
        returns = returns + goes_on * weight * rewards[episodes, reached]
    return reached, weight, returns

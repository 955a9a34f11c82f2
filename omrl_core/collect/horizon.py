"""The `fast` settings of a user's own family, which follow the length of its episodes."""

import math

from omrl_core.presets.layers import Settings, builtin, merge
from omrl_core.presets.tags import Tags

SHORT = 30  # up to this horizon, the point robots' settings serve
WARM_UP_STEPS, TRAINING_STEPS, KEPT_STEPS = 1000, 12_000, 4000  # per task


def for_horizon(tags: Tags) -> Settings:
    """Changes to the preset: about as many steps at any horizon, and a farther-seeing agent."""
    horizon = tags.horizon
    if tags.preset != "fast" or horizon <= SHORT:
        return {}
    reach = min(horizon / 4, 100)  # how many steps ahead the agent cares about
    sac = {
        "discount": round(1 - 1 / reach, 3),
        "temperature": round(0.25 / reach, 4),  # a step's scaled reward is about 1 / reach
        "random_episodes": math.ceil(WARM_UP_STEPS / horizon),
        "iterations": math.ceil(TRAINING_STEPS / horizon),
        "updates_per_iteration": horizon // 2,
    }
    episodes = min(45, max(10, KEPT_STEPS // horizon))
    return merge(builtin("collect")["long horizon"], {"episodes": episodes, "sac": sac})

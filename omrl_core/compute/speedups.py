"""The speed-ups that a learner, and each component in it, may declare itself fit for.

`batch`: every tensor starts with a seed axis that nothing mixes, so seeds can train as one network.
`replay`: an update is the same tensor operations at every step of a kind, so it can be recorded.
"""

from typing import Literal

Speedup = Literal["batch", "replay"]
Speedups = tuple[Speedup, ...]
ALL_SPEEDUPS: Speedups = "batch", "replay"


def declares(component: type, speedup: Speedup) -> bool:
    """A subclass has code of its own, so it does not inherit its base's `speedups`."""
    return speedup in vars(component).get("speedups", ())

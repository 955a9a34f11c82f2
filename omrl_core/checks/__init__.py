"""Contract checks for a user's component: `omrl check`."""

import traceback
from collections.abc import Callable, Iterator

from omrl_core.agents.base import Agent
from omrl_core.agents.encoder import Encoder
from omrl_core.backbones.base import Backbone
from omrl_core.checks import methods
from omrl_core.checks.family import family_checks
from omrl_core.collect.base import is_collector
from omrl_core.collect.check import check as collector_checks
from omrl_core.envs.base import TaskFamily
from omrl_core.errors import OmrlError
from omrl_core.learners.base import Learner
from omrl_core.objectives.base import Objective
from omrl_core.resolve import load

Checks = Callable[[str], Iterator[str]]
BY_BASE: dict[type, Checks] = {
    Learner: methods.learner_checks,
    Agent: methods.agent_checks,
    Encoder: methods.encoder_checks,
    Objective: methods.objective_checks,
    Backbone: methods.backbone_checks,
    TaskFamily: family_checks,
}


def check(reference: str) -> Iterator[str]:
    """Yields each property that holds, and raises at the first that does not."""
    if ":" not in reference:
        raise OmrlError(f"'{reference}' is not module:object, such as lab.spread:Spread.")
    checks = _checks_for(reference)
    try:
        yield from checks(reference)
    except OmrlError as error:
        raise OmrlError(f"{reference}: {error}") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        file = reference.partition(":")[0].replace(".", "/") + ".py"
        own = [frame for frame in frames if frame.filename.endswith(file)]
        place = f" at {file}, line {own[-1].lineno}" if own else ""
        raise OmrlError(f"{reference} failed{place}: {type(error).__name__}: {error}") from None


def _checks_for(reference: str) -> Checks:
    component = load(reference)
    if isinstance(component, type):
        for base, checks in BY_BASE.items():
            if issubclass(component, base):
                return checks
    elif callable(component):
        return collector_checks if is_collector(component) else methods.rule_checks
    raise OmrlError(
        f"{reference} is not a rule, a collector or a subclass of one of "
        f"{', '.join(base.__name__ for base in BY_BASE)}. See docs/extending.md."
    )

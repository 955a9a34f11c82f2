"""Short names, each standing for a `module:object`. The methods' are in `presets.catalogue`."""

import re
from typing import TYPE_CHECKING

from omrl_core.collect.catalogue import COLLECTORS
from omrl_core.collect.catalogue import QUALITIES as QUALITIES
from omrl_core.envs.catalogue import FAMILIES
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError, unknown

if TYPE_CHECKING:
    from omrl_core.envs.base import TaskFamily


BUILT_IN = {
    "family": FAMILIES,
    "collector": COLLECTORS,
}


def canonical(name: object) -> str:
    """A name as people type it (`GCC`, `Reach-v3`, `pick_place`) in its one spelling."""
    text = str(name).strip()
    if ":" in text:
        return text
    text = text.lower().replace("_", "-")
    bare = re.sub(r"-v[23]$", "", text)
    return bare if bare in GOALS else text  # elsewhere a version tells two things apart


def reference(kind: str, name: str, where: str | None = None) -> str:
    """The `module:object` that a name of this kind stands for."""
    name = canonical(name)
    if ":" in name:
        return name
    if name not in BUILT_IN[kind]:
        raise unknown(where or kind, name, BUILT_IN[kind])
    return f"omrl_core.{BUILT_IN[kind][name]}"


def short(name: str) -> str:
    """The name that tables and dataset ids use: `my-slide` for `lab.slide:MySlide`."""
    return canonical(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name.rpartition(":")[2]))


def family(name: str) -> "TaskFamily":
    """A built-in task family, or a user's as `module:object`."""
    # Slow to import, and listing names does not need them.
    from omrl_core.envs.base import TaskFamily
    from omrl_core.resolve import load

    kind = load(reference("family", name))
    if not (isinstance(kind, type) and issubclass(kind, TaskFamily)):
        raise OmrlError(f"family: {name} must subclass omrl_core.envs.base.TaskFamily.")
    return kind(short(canonical(name)))

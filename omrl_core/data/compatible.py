"""Whether a dataset made elsewhere fits the task families installed here."""

from collections import defaultdict
from importlib.metadata import version

from omrl_core import names
from omrl_core.data import tasks
from omrl_core.data.header import Header
from omrl_core.errors import OmrlError


def check_family(id: str, header: Header) -> None:
    """Refuse a dataset whose sizes, horizon or tasks its family no longer has."""
    if header.meta.environment is None:
        return
    family = names.family(header.meta.environment)
    if header.spec != family.spec:
        raise OmrlError(
            f"{id} was recorded with {header.spec}, and {family.name} has {family.spec}, so its "
            "returns and references do not apply. Use the release of omrl that made it."
        )
    own = defaultdict(list)
    for task in tasks.of(header.meta):
        own[task.family].append(task.vector)
    for name, vectors in own.items():
        names.family(name).checked(vectors)


def check_simulators(id: str, header: Header) -> None:
    """Refuse a dataset whose reference returns came from other versions of the simulators."""
    recorded = header.meta.provenance.get("simulators")
    if header.meta.environment is None or not isinstance(recorded, dict):
        return
    for name in names.family(header.meta.environment).simulators:
        if recorded.get(name, version(name)) != version(name):
            raise OmrlError(
                f"{id} was recorded with {name} {recorded[name]!r}, and {version(name)} is "
                "installed, so its episodes may not repeat and its reference returns may not "
                "apply. Collect it again. To use it all the same, as you would another project's "
                f"data, run `omrl dataset export {id} FOLDER --format minari` and import FOLDER."
            )

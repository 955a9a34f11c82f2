"""publish: join a family's collected parts into a Minari dataset, or link in a user's."""

from omrl_core.collect.assemble import ROLES, assemble
from omrl_core.data import minari_io, packed

from .work import Work


def run(work: Work) -> None:
    id = work.spec["id"]
    if "metadata" in work.inputs:  # <root>/omrl/<family>/<quality>/data/metadata.json
        minari_io.share(work.inputs["metadata"].parents[4], work.out, id)
        return
    read = {path: packed.read(path) for path in set(work.inputs.values())}
    parts = {
        role: [read[path] for name, path in sorted(work.inputs.items()) if name.startswith(role)]
        for role in ROLES
    }
    dataset = assemble(work.spec["environment"], **parts)
    minari_io.write(dataset, work.out, id)

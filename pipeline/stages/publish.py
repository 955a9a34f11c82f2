"""publish: join a family's collected parts into a Minari dataset, or pass on a user's."""

from omrl_core.collect.assemble import ROLES, assemble
from omrl_core.data import minari_io, packed
from omrl_core.data.splits import Splitter

from .work import Work


def run(work: Work) -> None:
    spec = work.spec
    if "brought" in spec:  # <root>/omrl/<family>/<quality>/data/metadata.json
        minari_io.share(work.inputs["metadata"].parents[4], work.out, spec["id"])
        return
    read = {path: packed.read(path) for path in set(work.inputs.values())}
    parts = {
        role: [read[path] for name, path in sorted(work.inputs.items()) if name.startswith(role)]
        for role in ROLES
    }
    dataset = assemble(spec["environment"], spec["preset"], Splitter(**spec["benchmark"]), **parts)
    minari_io.write(dataset, work.out, spec["id"])

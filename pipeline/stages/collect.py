"""collect: run one collector on some of a family's tasks."""

from omrl_core.collect.run import run_collector
from omrl_core.data import packed
from omrl_core.resolve import load

from .work import Work


def run(work: Work) -> None:
    spec = dict(work.spec)
    family = load(spec.pop("use"))(spec.pop("family"))
    datasets = run_collector(family, **spec, scratch=work.scratch, progress=work.progress)
    for quality, dataset in datasets.items():
        packed.write(dataset, work.out / f"{quality}.safetensors")

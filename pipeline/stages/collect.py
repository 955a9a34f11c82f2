"""collect: run one collector on some of a family's tasks."""

from omrl_core.collect.run import run_collector
from omrl_core.data import packed
from omrl_core.resolve import load

from .work import NOTES, Work


def run(work: Work) -> None:
    spec = dict(work.spec)
    family = load(spec.pop("use"))(spec.pop("family"))
    notes: list[str] = []  # one for each poor expert
    datasets = run_collector(
        family,
        **spec,
        out=work.out,
        scratch=work.scratch,
        progress=work.progress,
        warn=notes.append,
    )
    if notes:
        (work.out / NOTES).write_text("\n".join(notes), encoding="utf-8")
    for quality, dataset in datasets.items():
        packed.write(dataset, work.out / f"{quality}.safetensors")

"""collect: run one collector on some of a family's tasks."""

from omrl_core.data import packed
from omrl_core.jobs.collecting import collect

from .work import NOTES, Work


def run(work: Work) -> None:
    notes: list[str] = []  # one for each poor expert
    datasets = collect(
        work.spec, out=work.out, scratch=work.scratch, progress=work.progress, warn=notes.append
    )
    if notes:
        (work.out / NOTES).write_text("\n".join(notes), encoding="utf-8")
    for quality, dataset in datasets.items():
        packed.write(dataset, work.out / f"{quality}.safetensors")

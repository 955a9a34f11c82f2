"""`omrl dataset`. Each command imports what it needs, so that `omrl --help` stays quick."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omrl_core import names
from omrl_core.data import ids
from omrl_core.data.formats.options import FORMATS, TERMINALS, Options
from omrl_core.errors import OmrlError

if TYPE_CHECKING:
    from .dataset_roots import Roots

_ID = "omrl/<family>/<quality>-v<N>"


def add_parser(subparsers: Any) -> None:
    summary = "inspect, import, export, publish and download datasets"
    group = subparsers.add_parser(
        "dataset",
        help=summary,
        description=f"{summary.capitalize()}, under MINARI_DATASETS_PATH or else data/minari.",
    )
    commands = group.add_subparsers(dest="dataset_command", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        parser.set_defaults(run=run)
        return parser

    info = command("info", _info)
    info.add_argument("id", nargs="?", metavar="ID", help=f"{_ID}; leave it out to list them all")
    info.add_argument("--verify", action="store_true", help="also check every array")

    importer = command("import", _import)
    importer.add_argument("path", type=Path, metavar="PATH", help="a file or a folder")
    importer.add_argument("--id", required=True, help=f"the new dataset's id, {_ID}")

    exporter = command("export", _export)
    exporter.add_argument("id", metavar="ID", help=_ID)
    exporter.add_argument("path", type=Path, metavar="PATH", help="a new folder")

    publisher, downloader = command("publish", _publish), command("download", _download)
    for parser in importer, exporter:
        parser.add_argument("--format", required=True, type=names.canonical, choices=FORMATS)
    _add_import_options(importer)
    for parser in publisher, downloader:
        add = parser.add_argument
        add("id", metavar="ID", help=_ID)
        add("--remote", help="hf://ACCOUNT or gcp://BUCKET (default: MINARI_REMOTE)")
        add("--key-file", help="for gcp://, a service account's key; hf:// reads HF_TOKEN")
    for parser in exporter, publisher:
        sources = ("generated", "downloaded")
        parser.add_argument("--source", choices=sources, help="if the id stands for two datasets")
    add = publisher.add_argument
    add("--licence", "--license", default="not stated", help="for the card, such as CC-BY-4.0")
    add("--as-version", type=int, metavar="N", help="publish under another version number")
    add("--dry-run", action="store_true", help="print the card and upload nothing")
    downloader.add_argument("--checksum", help="refuse the dataset unless it has this checksum")


def _add_import_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("to evaluate on it").add_argument
    add("--family", help="the task family that runs its tasks: a name, or module:object")
    add("--tasks", type=Path, metavar="FILE", help="a row of parameters per task: CSV, JSON, ...")
    add("--expert-return", type=float, metavar="R", help="the return that scores 1")
    add("--random-return", type=float, metavar="R", help="the return that scores 0")
    add = parser.add_argument_group("if the files leave it open").add_argument
    add("--horizon", type=int, metavar="STEPS", help="the time limit of an episode")
    add("--terminals", choices=TERMINALS, default="auto", help="what a terminal flag means")
    add("--ignore-timeouts", action="store_true", help="timeouts do not end episodes")
    ranges = "map it to [-1, 1]: one range, -2 2, or one per dimension, 0,0 1,100"
    add("--action-range", type=_bound, nargs=2, metavar=("LOW", "HIGH"), help=ranges)
    # Or argparse takes -2,-1 and -1e3 for options.
    parser._negative_number_matcher = re.compile(r"-\.?[0-9]")
    add("--clip-actions", action="store_true", help="clip actions that leave the range")
    add("--checkpoints", type=_span, metavar="K[-K]", help="focal: which to take (default: all)")
    add("--quality", help="prompt-dt: whose files to take, if of several (default: the id's)")
    add("--allow-missing", action="store_true", help="accept gaps among tasks or episodes")


def _bound(text: str) -> list[float]:
    words = re.split(r"\s*[,;]\s*|\s+", text.replace("−", "-").strip(" [](),"))
    try:
        return [float(word) for word in words]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number, -2, or one per dimension, 0,-1.5"
        ) from None


def _span(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([0-9]+)\s*(?:[-:]\s*([0-9]+)\s*)?", text)):
        raise argparse.ArgumentTypeError("give a step, 4800, or a range, 2200-4800")
    return int(match[1]), int(match[2] or match[1])


def _roots() -> "Roots":
    from .dataset_roots import Roots

    return Roots.here()


def _info(args: argparse.Namespace) -> None:
    """Show a dataset's tasks, episodes, returns and provenance."""
    from omrl_core.data import card, header, minari_io

    roots = _roots()
    chosen = [ids.typed(args.id)] if args.id else roots.ids()
    if not chosen:
        print(f"No datasets in {roots.minari}. Run `dvc repro`, or import or download one.")
    for id in chosen:
        for root in roots.holding(id).values():
            stored = header.read(root, id)
            if args.verify:
                minari_io.read(root, id)
            place = f"{root / id}{', verified' if args.verify else ''}"
            if args.id:
                text = card.text(id, stored, minari_io.unscored(root, id, stored))
                print(f"{text}\n\nStored in {place}\n")
            else:
                print(f"{id}: {len(stored.returns)} tasks, {stored.steps:,} steps, in {place}")


def _import(args: argparse.Namespace) -> None:
    """Make a dataset from another project's files."""
    from omrl_core.data import importing, minari_io
    from omrl_core.jobs.splitting import benchmark_sets

    roots, id = _roots(), ids.typed(args.id)
    for root in roots.lasting, roots.minari:
        minari_io.check_new(root, id)
    options = Options(**{option.name: getattr(args, option.name) for option in fields(Options)})
    dataset = importing.load(args.path, args.format, id, options)
    dataset = replace(dataset, meta=replace(dataset.meta, sets=benchmark_sets(dataset.meta)))
    minari_io.write(dataset, roots.lasting, id)
    _adopt(roots, id)


def _export(args: argparse.Namespace) -> None:
    """Write a dataset in another project's format."""
    from omrl_core.data import importing, minari_io

    id = ids.typed(args.id)
    dataset = minari_io.read(_roots().one(id, args.source), id)
    notes = importing.export(dataset, args.path, args.format)
    sizes = f"{dataset.task_count} tasks and {len(dataset.rewards):,} steps"
    print(f"Wrote {sizes} of {id} to {args.path}.", *notes, sep="\n")


def _publish(args: argparse.Namespace) -> None:
    """Upload a dataset, with a generated card, to a remote that you name."""
    address, id = _remote(args), ids.typed(args.id)
    root, target = _roots().one(id, args.source), ids.with_version(id, args.as_version)
    from omrl_core.data import header, remote
    from omrl_core.jobs.splitting import benchmark_sets

    with remote.prepared(root, id, target, address, args.licence, benchmark_sets) as ready:
        stored = header.read(ready, target)
        if args.dry_run:
            print((ready / target / header.CARD).read_text(encoding="utf-8"))
        elif remote.publish(ready, target, address, header.read(root, id), args.key_file):
            print(f"Published {target} (licence: {args.licence}). To fetch it:")
            print(
                f"  omrl dataset download {target} --remote {address} --checksum {stored.checksum}"
            )
            print(f"  or, with Minari alone: MINARI_REMOTE={address} minari download {target}")
        else:
            print(f"{address} already has {target}, with the same data. Nothing was uploaded.")


def _download(args: argparse.Namespace) -> None:
    """Fetch a dataset from a remote that you name, and verify it."""
    address, id, roots = _remote(args), ids.typed(args.id), _roots()
    from omrl_core.data import compatible, remote

    stored = remote.download(roots.lasting, id, address, args.checksum, args.key_file)
    _adopt(roots, id)
    try:
        compatible.check_simulators(id, stored)
    except OmrlError as mismatch:
        print(f"WARNING: {mismatch}")


def _remote(args: argparse.Namespace) -> str:
    address = (args.remote or os.environ.get("MINARI_REMOTE", "")).strip().rstrip("/")
    if not address:
        raise OmrlError(
            "No remote is named, and there is no default. Pass --remote hf://ACCOUNT or "
            "--remote gcp://BUCKET, or set MINARI_REMOTE."
        )
    if args.key_file and not address.startswith("gcp://"):
        raise OmrlError("--key-file is for gcp:// remotes. For hf://, set HF_TOKEN.")
    return address


def _adopt(roots: "Roots", id: str) -> None:
    """Show a new dataset to Minari's tools too, and tell the user how to train on it."""
    from omrl_core.data import card, header, minari_io

    if not (roots.minari / id).exists():
        minari_io.share(roots.lasting, roots.minari, id)
    stored = header.read(roots.lasting, id)
    print(card.text(id, stored, minari_io.unscored(roots.lasting, id, stored), tasks=False))
    print(f"\nStored in {roots.lasting / id}")
    family, quality, _ = ids.parse(id)
    source = " -S source=downloaded" if family in names.BUILT_IN["family"] else ""
    print(f"To train on it: dvc exp run -S family={family} -S quality={quality}{source}")

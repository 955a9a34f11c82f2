"""`omrl report` and `omrl record`."""

import argparse
import re
from pathlib import Path

from omrl_core.errors import OmrlError
from omrl_core.files import staged

CURRENT = Path("reports/scores.csv")
RECORDED = Path("reports/recorded")


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    report = subparsers.add_parser(
        "report",
        help="make tables, figures and index.html from score files",
        description="Merge score files, with the side files that lie beside them, into a report.",
    )
    report.add_argument(
        "scores", nargs="+", type=Path, metavar="SCORES.csv", help="a score file, or its folder"
    )
    report.add_argument("--out", required=True, type=Path, metavar="DIR", help="where to write")
    report.add_argument(
        "--label",
        nargs="+",
        default=[],
        help="one for each file, to tell runs of one algorithm apart",
    )
    report.add_argument("--algos", metavar="A+B", help="the algorithms to show, in order")
    report.add_argument(
        "--names", nargs="+", default=[], metavar="NAME=SHOWN", help="display names, as gcc=GCC"
    )
    report.set_defaults(run=_report)

    record = subparsers.add_parser(
        "record",
        help=f"keep the current results in {RECORDED}/",
        description=f"Copy the results in {CURRENT.parent}/ to {RECORDED}/NAME/.",
    )
    record.add_argument("name", nargs="?", metavar="NAME", help="the folder (default: the suite)")
    existing = record.add_mutually_exclusive_group()
    existing.add_argument("--add", action="store_true", help="add to a record of that name")
    existing.add_argument("--force", action="store_true", help="replace a record of that name")
    record.add_argument("--label", help="tells these runs from others of the same algorithms")
    record.set_defaults(run=_record)


def _report(args: argparse.Namespace) -> None:
    from omrl_core.report.options import parse
    from omrl_core.report.results import SCORES, load
    from omrl_core.report.study import Study

    if bare := [pair for pair in args.names if "=" not in pair]:
        raise OmrlError(f"--names: '{bare[0]}' gives no display name. Write it as gcc=GCC.")
    options = parse({"algos": args.algos, "names": dict(pair.split("=", 1) for pair in args.names)})
    results = load((path / SCORES if path.is_dir() else path for path in args.scores), args.label)
    if results.scores.empty and not results.records:
        raise OmrlError(f"{', '.join(map(str, args.scores))}: there are no rows below the header.")
    options.check(*(sorted(results.scores[column].unique()) for column in ("algo", "family")))
    study = Study(results, options)

    from omrl_core.report.build import report

    report(study, args.out)
    for warning in results.warnings:
        print(warning)
    print(f"Wrote {args.out / 'index.html'} from {len(results.scores):,} scores")


def _record(args: argparse.Namespace) -> None:
    from omrl_core.report import record
    from omrl_core.report.results import load

    results = record.current(CURRENT.parent, args.label)
    name = args.name or str(results.records[0].get("suite", ""))
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise OmrlError(f"'{name}' cannot name a record. Use letters, digits, '.', '_' and '-'.")
    target = RECORDED / name
    if target.exists() and args.add:
        results = record.joined(load([target / CURRENT.name]), results)
    elif target.exists() and not args.force:
        raise OmrlError(
            f"{target} exists. Give another NAME, --add to add to its results, or --force to "
            "replace them."
        )
    with staged(target) as draft:
        record.write(results, draft)
        if target.exists():
            record.carry_over(target, draft)
            target.replace(draft.with_name(".replaced"))
    print(f"Recorded {len(results.scores):,} scores in {target}")

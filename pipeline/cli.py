"""The `omrl` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from omrl_core import names
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError

from . import dataset_cli, report_cli, workspace


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("omrl", description="Offline meta-RL benchmark suite.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("list", help="families, algorithms and suites").set_defaults(run=_list)

    plan = commands.add_parser("plan", help="the jobs that params.yaml selects, and their cost")
    plan.add_argument("--jobs", action="store_true", help="list every job")
    plan.set_defaults(run=_plan)

    init = commands.add_parser("init", help="make a git and DVC workspace")
    init.add_argument("folder", metavar="DIR", type=Path)
    init.set_defaults(run=lambda args: workspace.create(args.folder))

    dataset_cli.add_parser(commands)
    report_cli.add_parser(commands)

    render = commands.add_parser("render", help="film an adaptation in a MuJoCo family")
    render.add_argument("family")
    render.add_argument("--algo", default="gcc", help="default: gcc")
    render.add_argument("--quality", help="default: the first that was run")
    render.add_argument("--seed", type=int, default=0, help="default: 0")
    render.add_argument("--task", type=int, help="as in scores.csv; default: the first test task")
    render.add_argument("--every", type=int, help="steps per frame; default: 50 frames an episode")
    render.add_argument("--out", type=Path, help="default: FAMILY-ALGO.mp4")
    render.set_defaults(run=_render)

    check = commands.add_parser(
        "check", help="test your own learner, rule, task family or other component"
    )
    check.add_argument("component", metavar="module:object")
    check.set_defaults(run=_check)

    store = commands.add_parser("store", help="show or prune the job store")
    store.add_argument(
        "--prune", action="store_true", help="remove what the selection does not use"
    )
    store.set_defaults(run=_store)

    args = parser.parse_args(argv)
    sys.path.append(str(Path.cwd()))  # where a user's components are
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        sys.exit(141)
    except (OmrlError, OSError) as error:
        sys.exit(f"omrl: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _list(args: Namespace) -> None:
    from omrl_core.data import ids

    from .planning import file

    here = Path("params.yaml")
    params = file.read(here if here.exists() else workspace.template("params.yaml"))

    def section(title: str, entries: Iterable[str]) -> None:
        if text := ", ".join(entries):
            wrapped = textwrap.fill(text, 96, break_on_hyphens=False)
            print(title, textwrap.indent(wrapped, "  "), sep="\n", end="\n\n")

    section("Families", (name for name in names.BUILT_IN["family"] if name not in GOALS))
    section(
        "Meta-World families (`metaworld` selects all; `metaworld-hidden`, 23 of them)",
        GOALS,
    )
    section("Imported or downloaded datasets", ids.find(Path("data/imported")))
    section("Qualities", names.QUALITIES)
    print(f"{'Algorithms':24}{'learner':21}rule")
    for name, algo in params.get("algos", {}).items():
        print(f"  {name:21} {algo.get('learner')!s:20} {algo.get('rule')}")
    print()
    section("Suites", params.get("suites", {}))


def _plan(args: Namespace) -> None:
    from .planning import estimates, plan, status

    params, planned = plan.prepared()
    status.show_plan(params, planned, args.jobs)
    estimates.refuse_oversize(planned.jobs)


def _store(args: Namespace) -> None:
    from .planning import plan, status

    status.show_store(plan.prepared()[1], args.prune)


def _render(args: Namespace) -> None:
    from .render import render

    render(args)


def _check(args: Namespace) -> None:
    from omrl_core.checks import check

    for passed in check(args.component):
        print(f"ok: {passed}")

"""Running `omrl dataset` in this process."""

import argparse
import contextlib
import io

from pipeline import dataset_cli


def dataset(*arguments):
    """What the command prints."""
    parser = argparse.ArgumentParser()
    dataset_cli.add_parser(parser.add_subparsers())
    args = parser.parse_args(["dataset", *map(str, arguments)])
    with contextlib.redirect_stdout(io.StringIO()) as output:
        args.run(args)
    return output.getvalue()

"""The commands in dvc.yaml: `python -m pipeline STAGE`."""

import gc
import os
import sys

from omrl_core.errors import OmrlError

from .running.job import ONE_THREAD


def main(stage: str) -> None:
    os.environ.update(ONE_THREAD)  # before NumPy or torch loads
    if stage == "plan":
        from .planning.plan import run as plan

        plan()
    elif stage == "report":
        from .report import run as report

        report()
    else:
        from .running.stage import run

        run(stage)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # importing torch spends a fifth of its time in the collector
    try:
        main(*sys.argv[1:])
    except (OmrlError, OSError) as error:
        sys.exit(f"omrl: {error}")
    except KeyboardInterrupt:
        sys.exit("omrl: interrupted. Run it again to resume.")
    gc.freeze()  # spares the last collection, over every module

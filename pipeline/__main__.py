"""The commands in dvc.yaml: `python -m pipeline STAGE`."""

import gc
import os
import sys
from pathlib import Path

from omrl_core.errors import OmrlError

from .running.job import ONE_THREAD


def main(words: list[str]) -> None:
    if Path("dvc.yaml").is_file() and b"pipeline train ${key}" in Path("dvc.yaml").read_bytes():
        raise OmrlError(
            "dvc.yaml has a stage for each learner, as before version 0.5.0. Run `omrl init NEW`, "
            "and copy NEW/dvc.yaml and NEW/.dvc/config here. Your params.yaml can stay."
        )
    stage = " ".join(words)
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
        main(sys.argv[1:])
    except (OmrlError, OSError) as error:
        sys.exit(f"omrl: {error}")
    except KeyboardInterrupt:
        sys.exit("omrl: interrupted. Run it again to resume.")
    if "triton" in sys.modules:  # without the last collection, it prints its objects as leaks
        gc.unfreeze()
    else:
        gc.freeze()  # spares that collection, over every module

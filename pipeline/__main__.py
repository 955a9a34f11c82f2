"""The commands in dvc.yaml: `python -m pipeline STAGE [NAME]`."""

import sys

from omrl_core.errors import OmrlError

from .running.queued import cache_first


def main(stage: str, name: str | None = None) -> None:
    # Most stages have no jobs, so each imports only what it needs.
    if stage == "plan":
        from .planning.plan import run as plan

        outputs = plan()
    elif stage == "report":
        from .report import run as report

        outputs = report()
    else:
        from .running.stage import run

        outputs = run(f"{stage}/{name}" if name else stage)
    cache_first(outputs)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OmrlError, OSError) as error:
        sys.exit(f"omrl: {error}")
    except KeyboardInterrupt:
        sys.exit("omrl: interrupted. Run it again to resume.")

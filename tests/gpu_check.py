"""`make gpu-check`: every learner against its CPU result, then FOCAL's speed. See docs/gpu.md.

It needs torch, NumPy and PyYAML, and nothing else.
"""

import argparse
import logging
import sys
import time
import traceback
from logging.handlers import BufferingHandler
from statistics import median
from types import SimpleNamespace
from unittest.mock import patch

import torch
from learner_cases import BRANCHES, CASES, TOY
from plain_focal import PlainFocal
from stepping import stepper
from timing import noise, random_data

from omrl_core.compute.device import choose
from omrl_core.compute.loop import fit
from omrl_core.compute.state import capture, restore
from omrl_core.compute.streams import Streams
from omrl_core.compute.tensors import detached
from omrl_core.errors import OmrlError
from omrl_core.learners.base import allows
from omrl_core.learners.train import build, train
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags
from omrl_core.types import Spec

# Each device draws dropout's masks in its own way.
DROPPING = "lab.gru:Gru", "prompt-dt", "meta-dt"
EVERY = CASES | BRANCHES | {name: (name, {"dropout": 0.0}) for name in DROPPING}
SIZES = {"point-robot": ("point", Spec(2, 2, 20)), "reach": ("metaworld", Spec(39, 4, 500))}
GOALS = {1: 10, 6: 25}  # by the number of seeds
# Adam magnifies the rounding of a gradient near 0, so single weights may stray.
WEIGHT_TOLERANCE, LOSS_TOLERANCE = 0.05, 0.05


def fitted(data, recipe, device, execution):
    """How far each weight moves, and the losses, from the CPU's weights and random numbers."""
    seeds = [0, 1] if allows(recipe, "batch") else [0]
    with patch.object(Streams, "source", "cpu"):
        first, learner = (build(data, recipe, seeds, place) for place in ("cpu", device))
        learner.load_state_dict(first.state_dict())
        history = fit(learner, learner.phases(), learner.rng, learner.export, execution=execution)
    restore(learner, detached(capture(learner)))  # as a killed job does
    before, after = (torch.cat([p.detach().cpu().flatten() for p in one.parameters()])
                     for one in (first, learner))  # fmt: skip
    return after - before, torch.cat(list(history.log.values()))


def compare(data, recipe, device):
    """The weights' distance from the CPU's, as a share of how far they moved."""
    moved, losses = fitted(data, recipe, "cpu", "eager")
    gaps = {}
    for execution in ["eager"] + ["replay"] * allows(recipe, "replay"):
        own, own_losses = fitted(data, recipe, device, execution)
        gaps[execution] = gap = float((own - moved).abs().sum() / moved.abs().sum())
        if not gap <= WEIGHT_TOLERANCE:
            raise OmrlError(f"{execution}: the weights are {gap:.1%} away from the CPU's")
        torch.testing.assert_close(own_losses, losses, rtol=LOSS_TOLERANCE, atol=1e-2)
    for result in train(data, recipe, [0, 1], device):  # on the device's own random numbers
        state = result.checkpoint.agent.state_dict().values()
        if not all(value.device.type == "cpu" and value.isfinite().all() for value in state):
            raise OmrlError("a checkpoint is not finite, or not on the CPU")
    return ", ".join(f"{execution} {gap:.1e}" for execution, gap in gaps.items())


def speed(family, seeds, device, dry):
    """Blocks of updates take turns, and the first of each warms up."""
    (group, spec), block = SIZES[family], 1 if dry else 20
    recipe = recipes.learner("focal", Tags("paper", family, group, "gcc", "expert", smoke=dry), {})
    data = noise(family, spec, [[task] for task in range(40)], 1 if dry else 45)
    ours = stepper(data, recipe, device, seeds)
    with torch.device(device):
        plain = PlainFocal.like(recipe, spec)

    def timed(update):
        start = time.perf_counter()
        last = [update() for _ in range(block)][-1]
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / block, last

    own, reference = [], []
    for _ in range(2 if dry else 11):
        seconds, (metrics,) = timed(ours)
        own.append(seconds)
        reference.append(timed(plain.update)[0])
    if not all(value.isfinite().all() for value in metrics.values()):
        raise OmrlError("a loss is not finite")
    own, reference = median(own[1:]), seeds * median(reference[1:])
    verdict = "met" if reference / own >= GOALS[seeds] else "not met"
    times = f"{1000 * own:.2f} ms against {1000 * reference:.2f} ms"
    if dry:
        return "timed, though at this size the times mean nothing"
    return f"{times}: {reference / own:.1f}x; the goal of {GOALS[seeds]}x is {verdict}"


def passes(label, work, *args):
    """One line of the report. Going on eagerly is a failure here."""
    logger, warnings = logging.getLogger("omrl"), BufferingHandler(1000)
    logger.addHandler(warnings)
    try:
        result = work(*args)
        if warnings.buffer:
            raise OmrlError(warnings.buffer[0].getMessage())
    except Exception as error:  # the other learners still tell something
        print(
            f"FAILED {label}: {error if isinstance(error, OmrlError) else traceback.format_exc()}"
        )
        return False
    finally:
        logger.removeHandler(warnings)
    print(f"ok     {label}: {result}", flush=True)
    return True


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="on the CPU, at toy size")
    parser.add_argument("--only", default="", help="the checks whose label holds this text")
    args, start = parser.parse_args(argv), time.monotonic()
    try:
        device = "cpu" if args.dry_run else choose("cuda")
    except OmrlError as error:
        sys.exit(f"{error} `make gpu-check DRY=1` rehearses this check on the CPU.")
    torch.backends.cudnn.allow_tf32 = False  # which a stock GRU would use
    hardware = "the CPU (a dry run)" if args.dry_run else torch.cuda.get_device_name()
    print(f"torch {torch.__version__}, Python {sys.version.split()[0]}, on {hardware}")

    data, checks = random_data("point-robot", 20, 4), {}
    for label, (name, changes) in EVERY.items():
        brief = {"steps": 4} if args.dry_run else {}
        checks[label] = compare, data, recipes.learner(name, TOY, changes | brief), device
    for family in SIZES:
        for seeds in GOALS:
            checks[f"speed, {family}, {seeds} seed(s)"] = speed, family, seeds, device, args.dry_run
    results = [passes(label, *check) for label, check in checks.items() if args.only in label]
    print(f"{sum(results)} of {len(results)} passed in {time.monotonic() - start:.0f} s")
    sys.exit(not (results and all(results)))


if __name__ == "__main__":
    # Settings go unvalidated here, so as not to need pydantic. The test suite validates the same.
    unchecked = SimpleNamespace(validated=lambda annotation, value, where: value)
    sys.modules["omrl_core.validation"] = unchecked
    main()

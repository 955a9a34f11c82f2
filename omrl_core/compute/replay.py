"""Running an update without the Python around it: record each kind of step once, then replay it.

Steps are of one kind if Python takes the same branches in them. A recording repeats those branches
on fresh random numbers, the very ones that the update would have drawn. Nothing depends on it: each
is checked against eager steps when made, and if it fails or differs the update runs eagerly.
"""

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Metrics
from omrl_core.compute.seeding import seeded
from omrl_core.compute.state import helpers, loose_tensors, reset, undoing
from omrl_core.compute.streams import Draws, Streams

# `replay` is a tape on a CPU and a CUDA graph on a GPU, and `auto` replays where that pays.
# `compile` is a former setting, and means `replay`.
Execution = Literal["auto", "eager", "replay", "compile"]
Update = Callable[[int], Metrics]
Kind = Callable[[int], Hashable]
Program = Callable[[], Tensor]

REPAY_RECORDING = 64  # steps of one kind
# A GPU adds in no fixed order, so there a replayed step may miss by this share of the step's size.
GPU_TOLERANCE = 0.05


def replayed(
    update: Update, kind: Kind, steps: Iterable[int], state: nn.Module, rng: Streams, how: Execution
) -> Update:
    """`update`, faster over these steps. `state` holds every tensor that it changes."""
    if how == "eager":
        return update
    samples = samples_of(kind, steps, REPAY_RECORDING if how == "auto" else 2)
    recordings: dict[Hashable, Recording] = {}

    def replay(step: int) -> Metrics:
        if (key := kind(step)) in samples and key not in recordings:
            try:
                recordings[key] = Recording(update, samples[key], state, rng)
            except Exception as error:  # a fault of the update's own comes again in the eager step
                cause = str(error).strip().partition("\n")[0] or type(error).__name__
                logging.getLogger("omrl").warning(f"Going on eagerly, without replay: {cause}")
                samples.clear()
                recordings.clear()
        return recordings[key]() if key in recordings else update(step)

    return replay


def samples_of(kind: Kind, steps: Iterable[int], least: int) -> dict[Hashable, Sequence[int]]:
    """The first, middle and last step of each kind that has at least `least`."""
    alike = defaultdict(list)
    for step in steps:
        alike[kind(step)].append(step)
    return {key: (s[0], s[len(s) // 2], s[-1]) for key, s in alike.items() if len(s) >= least}


class Recording:
    """The first of `steps`, checked on the others. Making one changes no state or random stream."""

    def __init__(
        self, update: Update, steps: Sequence[int], state: nn.Module, rng: Streams
    ) -> None:
        if outside := helpers(state):
            name = next(iter(outside))
            raise ValueError(f"{name} keeps state in Python, as stock optimisers do")
        self.rng, tensors = rng, list(state.state_dict().values())
        with undoing(state) as rebound:
            with seeded(0, "recording", rng.device):
                with rng.rehearsing() as self.draws:
                    self.names = list(update(steps[0]))  # this also fills the update's caches
                for name in rebound():
                    raise ValueError(f"the update assigns to {name}; change a buffer in place")
                program = partial(_program, update, steps[0], rng, self.draws)
                self.run = _cuda_graph(program) if rng.device.type == "cuda" else _tape(program)
            spare = Streams([seed + 1 for seed in rng.seeds], rng.device)
            for step in steps[1:]:
                spare.redraw(self.draws)
                eager = partial(_program, update, step, rng, self.draws)
                self._check(eager, [*tensors, *loose_tensors(state).values()], step)

    def __call__(self) -> Metrics:
        self.rng.redraw(self.draws)
        return dict(zip(self.names, self.run().clone(), strict=True))

    def _check(self, eager: Program, tensors: list[Tensor], step: int) -> None:
        """From one state and the same random numbers, both must reach one state and one loss."""
        start, ends = [tensor.detach().clone() for tensor in tensors], []
        for program in (eager, self.run):
            reset(tensors, start)
            with seeded(step, "checking", self.rng.device):
                ends.append([tensor.detach().clone() for tensor in (program(), *tensors)])
        share = GPU_TOLERANCE * (self.rng.device.type == "cuda")
        for before, wanted, found in zip([0 * ends[0][0], *start], *ends, strict=True):
            if _distance(found, wanted) > share * _distance(before, wanted):
                raise ValueError(f"the recording differs from the eager update at step {step}")


def _distance(first: Tensor, second: Tensor) -> float:
    return float((first.float().nan_to_num() - second.float().nan_to_num()).abs().sum())


def _program(update: Update, step: int, rng: Streams, draws: Draws) -> Tensor:
    with rng.repeating(draws):
        return torch.stack(list(update(step).values()))


def _tape(program: Program) -> Program:
    # It builds on torch's dispatcher, which a release may change; training then goes on without.
    from omrl_core.compute.tape import Tape

    return Tape(program)


def _cuda_graph(program: Program) -> Program:
    from omrl_core.compute.static import NoReading, StaticKernels

    with NoReading(), StaticKernels():
        program()  # a refusal is cheaper than a failed capture, and names its cause
    graph, side, main = torch.cuda.CUDAGraph(), torch.cuda.Stream(), torch.cuda.current_stream()
    side.wait_stream(main)
    collecting = gc.isenabled()
    gc.disable()  # freeing a dead graph during a capture would break it
    try:
        with torch.cuda.stream(side):
            program()  # cuBLAS sets itself up at first use, which a capture forbids
            with torch.cuda.graph(graph, stream=side):
                result = program()
    finally:
        if collecting:
            gc.enable()
        main.wait_stream(side)

    def launch(program: Program = program) -> Tensor:  # the graph uses memory that `program` owns
        graph.replay()
        return result

    return launch

"""Running an update without the Python around it: record each kind of step once, then replay it.

Steps are of one kind if Python takes the same branches in them. A recording repeats those branches
on fresh random numbers, the very ones that the update would have drawn.
"""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Metrics
from omrl_core.compute.streams import Streams
from omrl_core.compute.tape import Tape

# `replay` is a tape on a CPU and a CUDA graph on a GPU. `auto` also compiles, where that pays.
Execution = Literal["auto", "eager", "replay", "compile"]
Update = Callable[[int], Metrics]
Kind = Callable[[int], Hashable]
Program = Callable[[], Tensor]

# Steps of one kind that repay recording them, and compiling them.
REPAY_RECORDING, REPAY_COMPILING = 64, 15_000


def replayed(
    update: Update, kind: Kind, steps: Iterable[int], state: nn.Module, rng: Streams, how: Execution
) -> Update:
    """`update`, faster over these steps. `state` holds every tensor that it changes."""
    if how == "eager":
        return update
    counts, recordings = Counter(map(kind, steps)), dict[Hashable, Recording]()
    to_record = REPAY_RECORDING if how == "auto" else 2
    to_compile = {"auto": REPAY_COMPILING, "compile": counts.total() / 4}.get(how, float("inf"))

    def replay(step: int) -> Metrics:
        if counts[key := kind(step)] < to_record:
            return update(step)
        if key not in recordings:
            recordings[key] = Recording(lambda: update(step), state, rng, counts[key] >= to_compile)
        return recordings[key]()

    return replay


class Recording:
    """Making one changes neither `state` nor the random streams."""

    def __init__(
        self, update: Callable[[], Metrics], state: nn.Module, rng: Streams, compile: bool
    ) -> None:
        tensors, self.rng = list(state.state_dict().values()), rng
        before = [tensor.clone() for tensor in tensors]
        with rng.rehearsing() as self.draws:
            self.names = list(update())  # this also fills whatever the update caches

        def program() -> Tensor:
            with rng.repeating(self.draws):
                return torch.stack(list(update().values()))

        fused = _compiled(program, rng.device) if compile else None
        if rng.device.type == "cuda":
            self.run = _cuda_graph(fused or program)
        else:
            self.run = fused or Tape(program)
        torch._foreach_copy_(tensors, before)

    def __call__(self) -> Metrics:
        self.rng.redraw(self.draws)
        return dict(zip(self.names, self.run().clone(), strict=True))


def _compiled(program: Program, device: torch.device) -> Program | None:
    # These take seconds to import.
    from torch._inductor.exc import InductorError, InvalidCxxCompiler, TritonMissing

    from omrl_core.compute.fusion import compiled

    try:
        return compiled(program, device)
    except (InductorError, InvalidCxxCompiler, TritonMissing) as error:
        cause = str(error).strip().partition("\n")[0]
        logging.getLogger("omrl").warning(f"Going on without compiling, which failed: {cause}")
        return None


def _cuda_graph(program: Program) -> Program:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        program()  # cuBLAS and Triton set themselves up at first use, which a capture forbids
    with torch.cuda.graph(graph, stream=side):
        result = program()
    torch.cuda.current_stream().wait_stream(side)

    def launch(program: Program = program) -> Tensor:  # the graph uses memory that `program` owns
        graph.replay()
        return result

    return launch

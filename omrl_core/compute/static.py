"""Refusing, as they happen, the operations that a recording would get wrong."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
READS = "the update reads a tensor's value into Python, as `if`, `.item()` and `.numpy()` do"


class NotStatic(Exception):
    """Why an update cannot be replayed."""


class StaticKernels(TorchDispatchMode):
    """Refuses kernels whose result decides a shape or a branch."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes longer than a short training saves

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.data_dependent_output in op.tags:
            raise NotStatic(READS)
        if _shaped_by_values(op, args, kwargs):
            raise NotStatic(f"the shape of {op} depends on the data, as in `x[x > 0]`")
        return op(*args, **kwargs)


class NoReading(TorchFunctionMode):
    """Refuses the ways to a tensor's values that run no kernel."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__):
            raise NotStatic(READS)
        return func(*args, **kwargs or {})


def _shaped_by_values(op: Any, args: Any, kwargs: Any) -> bool:
    if op is aten.index.Tensor:  # integers give a fixed shape, and a mask does not
        return any(i is not None and i.dtype in (torch.bool, torch.uint8) for i in args[1])
    if op is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    return torch.Tag.dynamic_output_shape in op.tags or op is aten._pack_padded_sequence.default

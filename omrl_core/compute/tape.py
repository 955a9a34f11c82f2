"""The kernels that a function runs, listed once and then run again on memory that stays put.

A small update spends half its time in Python, autograd, views and allocation. A tape skips all four
and computes the same bits.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_LAYOUT = "dtype", "layout", "device", "pin_memory"  # an `out=` tensor settles these


class Tape(TorchDispatchMode):
    """Calling it repeats `function`, and overwrites the tensor that the last call returned."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        super().__init__()
        self.kernels: list[Callable[[], object]] = []
        self._own: dict[int, UntypedStorage] = {}  # the tape's memory for each temporary's
        self._spare: dict[int, list[UntypedStorage]] = defaultdict(list)  # by size
        with self:
            result = function()
        self.result = self._twin(result)

    def __call__(self) -> Tensor:
        with torch.inference_mode():
            for kernel in self.kernels:
                kernel()
        return self.result

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes longer than a short training saves

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = op(*args, **kwargs)
        given = {_id(x) for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)}
        made = [x for x in tree_leaves(result) if isinstance(x, Tensor) and _id(x) not in given]
        for tensor in made:
            self._allocate(tensor)
        changes = op._schema.is_mutable and torch.Tag.inplace_view not in op.tags
        if changes or (made and "empty" not in op.name()):  # views and allocations need no kernel
            self.kernels.append(
                _bound(op, *tree_map_only(Tensor, self._twin, (args, kwargs, made)))
            )
        return result

    def _allocate(self, tensor: Tensor) -> None:
        """Memory is reused once its temporary has gone, so the tape stays in the cache."""
        storage, key = tensor.untyped_storage(), _id(tensor)
        spare, own = self._spare[storage.nbytes()], self._own
        own[key] = spare.pop() if spare else storage.clone()
        weakref.finalize(storage, lambda: spare.append(own.pop(key)))

    def _twin(self, tensor: Tensor) -> Tensor:
        storage = self._own.get(_id(tensor), tensor.untyped_storage())
        return tensor.new_empty(0).set_(
            storage, tensor.storage_offset(), tensor.shape, tensor.stride()
        )


def _id(tensor: Tensor) -> int:
    return id(tensor.untyped_storage())


def _bound(op: OpOverload, args: Any, kwargs: Any, outs: list[Tensor]) -> Callable[[], object]:
    """A call of `op` that leaves its new tensors in `outs`."""
    if not outs:
        return partial(op._op, *args, **kwargs)
    if form := _writing(op):
        names = [parameter.name for parameter in form._schema.arguments if parameter.is_out]
        settings = {name: value for name, value in kwargs.items() if name not in _LAYOUT}
        return partial(form._op, *args, **settings, **dict(zip(names, outs, strict=True)))
    return lambda: torch._foreach_copy_(outs, tree_leaves(op(*args, **kwargs)))


@cache
def _writing(op: OpOverload) -> OpOverload | None:
    """The form of `op` that takes `out=`, if it has one."""

    def inputs(form: OpOverload) -> list[tuple[str, str]]:
        given = (a for a in form._schema.arguments if not a.is_out and a.name not in _LAYOUT)
        return [(a.name, str(a.type)) for a in given]

    forms = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    return next((f for f in forms if f._schema.is_mutable and inputs(f) == inputs(op)), None)

"""The kernels that a function runs, listed once and then run again on memory that stays put.

A small update spends half its time in Python, autograd, views, allocation and constants. A tape
skips them all, and computes the same bits.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from omrl_core.compute.static import NoReading, StaticKernels

aten = torch.ops.aten
Kernel = Callable[[], object]

_LAYOUT = "dtype", "layout", "device", "pin_memory"  # an `out=` tensor settles these
_SHAPE_ONLY = aten.ones_like, aten.zeros_like, aten.empty_like, aten.new_zeros, aten.new_empty
# Called this way and with tensors for numbers, the commonest kernels start four times sooner.
_ARITHMETIC = {getattr(aten, name): getattr(torch, name) for name in ("add", "sub", "mul", "div")}


class Tape(StaticKernels):
    """Calling it repeats `function`, and overwrites the tensor that the last call returned."""

    def __init__(self, function: Callable[[], Tensor]) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []
        # By the `_id` of a live temporary: its place on the tape, or the value that it always has.
        self._places: dict[int, UntypedStorage] = {}
        self._constants: dict[int, UntypedStorage] = {}
        self._spare: dict[int, list[UntypedStorage]] = defaultdict(list)  # places, by size
        with NoReading(), self:
            result = function()
        self.result = self._twin(result)

    def __call__(self) -> Tensor:
        with torch.inference_mode():
            for kernel in self.kernels:
                kernel()
        return self.result

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = super().__torch_dispatch__(op, types, args, kwargs)
        given = _tensors((args, kwargs))
        made = [tensor for tensor in _tensors(result) if _id(tensor) not in map(_id, given)]
        if op._schema.is_mutable and torch.Tag.inplace_view not in op.tags:
            for tensor in given:
                self._thaw(tensor)
        elif self._is_constant(op, given):
            for tensor in made:
                self._constants[_id(tensor)] = tensor.untyped_storage().clone()
                weakref.finalize(tensor.untyped_storage(), self._constants.pop, _id(tensor), None)
            return result
        elif not made:  # a view
            return result
        for tensor in made:
            self._place(tensor)
        self.kernels.append(_bound(op, *tree_map_only(Tensor, self._twin, (args, kwargs, made))))
        return result

    def _is_constant(self, op: OpOverload, given: list[Tensor]) -> bool:
        fixed = op.overloadpacket in _SHAPE_ONLY or all(_id(x) in self._constants for x in given)
        return fixed and torch.Tag.nondeterministic_seeded not in op.tags

    def _place(self, tensor: Tensor) -> UntypedStorage:
        """A place is used again once its temporary has gone, so the tape stays in the cache."""
        storage, key = tensor.untyped_storage(), _id(tensor)
        spare, places = self._spare[storage.nbytes()], self._places
        places[key] = spare.pop() if spare else storage.clone()
        weakref.finalize(storage, lambda: spare.append(places.pop(key)))
        return places[key]

    def _thaw(self, tensor: Tensor) -> None:
        """A constant that may change in place is copied afresh on every call."""
        if (value := self._constants.pop(_id(tensor), None)) is not None:
            place, fresh = (tensor.new_empty(0).set_(one) for one in (self._place(tensor), value))
            self.kernels.append(partial(place.copy_, fresh))

    def _twin(self, tensor: Tensor) -> Tensor:
        key = _id(tensor)
        storage = self._places.get(key, self._constants.get(key, tensor.untyped_storage()))
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        return tensor.new_empty(0).set_(storage, *layout)


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _id(tensor: Tensor) -> int:
    return id(tensor.untyped_storage())


def _bound(op: OpOverload, args: Any, kwargs: Any, outs: list[Tensor]) -> Kernel:
    """A call of `op` that leaves its new tensors in `outs`."""
    if plain := _as_arithmetic(op, args, kwargs, outs):
        return plain
    if not outs:
        return partial(op._op, *args, **kwargs)
    if op.overloadpacket in _ARITHMETIC and len(args) == 2 and outs[0].dtype == torch.float32:
        operands = [x if isinstance(x, Tensor) else outs[0].new_tensor(x) for x in args]
        return partial(_ARITHMETIC[op.overloadpacket], *operands, **kwargs, out=outs[0])
    if op.overloadpacket in (aten.clone, aten._to_copy):
        return partial(outs[0].copy_, args[0])
    if form := _writing(op):
        names = [parameter.name for parameter in form._schema.arguments if parameter.is_out]
        settings = {name: value for name, value in kwargs.items() if name not in _LAYOUT}
        if len(names) == len(outs):  # a gradient that is not asked for leaves a gap
            return partial(form._op, *args, **settings, **dict(zip(names, outs, strict=True)))
    return lambda: torch._foreach_copy_(outs, _tensors(op(*args, **kwargs)))


def _as_arithmetic(op: OpOverload, args: Any, kwargs: Any, outs: list[Tensor]) -> Kernel | None:
    """Kernels that spend longer wrapping a Python number than computing, as torch runs them."""
    if op is aten._foreach_add_.Scalar and len(args[0]) == 1:
        return partial(args[0][0].add_, args[0][0].new_tensor(args[1]))
    if kwargs or len(args) != 2 or [out.dtype for out in outs] != [torch.float32]:
        return None
    (x, other), (out,) = args, outs
    if op is aten.pow.Tensor_Scalar and other in (1, 2):
        return partial(out.copy_, x) if other == 1 else partial(torch.mul, x, x, out=out)
    if op is aten.rsub.Scalar:
        return partial(torch.sub, out.new_tensor(other), x, out=out)
    if op is aten.mean.dim and out.numel():
        count = out.new_tensor(x.numel() // out.numel())
        return lambda: torch.sum(x, other, out=out).div_(count)
    return None


@cache
def _writing(op: OpOverload) -> OpOverload | None:
    """The form of `op` that takes `out=`, if it has one."""

    def inputs(form: OpOverload) -> list[tuple[str, str]]:
        given = (a for a in form._schema.arguments if not a.is_out and a.name not in _LAYOUT)
        return [(a.name, str(a.type)) for a in given]

    forms = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    return next((f for f in forms if f._schema.is_mutable and inputs(f) == inputs(op)), None)

"""A whole update as one compiled program: sampling, losses, gradients and optimiser steps."""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.optim.adam import adam

aten = torch.ops.aten


def compiled(function: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Inductor, torch.compile's backend, fuses the operations between the matrix products."""
    graph = make_fx(lambda: [function()], decomposition_table=_FUSIBLE)()
    inputs = _lift_tensors(graph)
    options = {"cpp_wrapper": device.type == "cpu", "deterministic": True, "compile_threads": 1}
    with torch.no_grad():
        program = torch._inductor.compile(graph, list(inputs), options)
    _keep_freed_memory()
    return lambda: program(*inputs)[0]


def _keep_freed_memory() -> None:
    """glibc unmaps large temporaries at once, and page faults then cost a tenth of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 25)


def _lift_tensors(module: fx.GraphModule) -> list[Tensor]:
    """Turn the tensors that the graph refers to into its inputs, one for each block of memory.

    The compiler then sees that weights are views of the vector that `Adam` changes.
    """
    graph, blocks = module.graph, dict[int, tuple[fx.Node, Tensor]]()
    first, constants = next(iter(graph.nodes)), graph.find_nodes(op="get_attr")
    for node in constants:
        tensor = getattr(module, node.target)
        storage, start = tensor.untyped_storage(), tensor.storage_offset()
        if id(storage) not in blocks:
            with graph.inserting_before(first):
                given = graph.placeholder(f"block{len(blocks)}")
            blocks[id(storage)] = given, tensor.new_empty(0).set_(storage)
        order = sorted(range(tensor.ndim), key=tensor.stride, reverse=True)
        view = blocks[id(storage)][0]
        with graph.inserting_before(node):
            view = graph.call_function(aten.slice.Tensor, (view, 0, start, start + tensor.numel()))
            view = graph.call_function(aten.view.default, (view, tensor.permute(order).shape))
            view = graph.call_function(aten.permute.default, (view, np.argsort(order).tolist()))
        node.replace_all_uses_with(view)
    for node in constants:
        graph.erase_node(node)
    graph.set_codegen(fx.graph.CodeGen())
    module.recompile()
    return [block for _, block in blocks.values()]


def _unfused_adam(
    weights: Any, grads: Any, means: Any, squares: Any, maxima: Any, steps: Any, **settings: Any
) -> None:
    earlier = [step - 1 for step in steps]  # this step has been counted, and `adam` counts it again
    adam(
        weights,
        grads,
        means,
        squares,
        maxima,
        earlier,
        foreach=False,
        differentiable=True,
        **settings,
    )


# Operations that Inductor would call as they are, and that gain from fusing with their neighbours.
_FUSIBLE: dict[Any, Callable[..., Any]] = {
    aten._fused_adam_.tensor_lr: _unfused_adam,
    aten.baddbmm.default: lambda bias, x, weight: torch.bmm(x, weight) + bias,
}

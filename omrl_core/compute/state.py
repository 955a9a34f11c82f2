"""All that changes in a learner as it trains: its `state_dict`, and what torch leaves out of it."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from omrl_core.compute.speedups import declares

REST = "(rest)"  # the key of what is not in the `state_dict`


def capture(learner: nn.Module) -> dict[str, Tensor]:
    rest = {
        "helpers": {name: helper.state_dict() for name, helper in helpers(learner).items()},
        "numbers": _numbers(learner),
        "tensors": {name: value.detach() for name, value in loose_tensors(learner).items()},
        "grads": {name: weight.grad for name, weight in learner.named_parameters()},
    }
    torch.save(_without_numpy(rest), file := io.BytesIO())
    return learner.state_dict() | {REST: torch.frombuffer(file.getbuffer(), dtype=torch.uint8)}


def restore(learner: nn.Module, state: Mapping[str, Tensor]) -> None:
    learner.load_state_dict({key: value for key, value in state.items() if key != REST})
    rest = torch.load(io.BytesIO(state[REST].numpy().tobytes()), weights_only=True)
    for name, helper in helpers(learner).items():
        helper.load_state_dict(rest["helpers"][name])
    for name, weight in learner.named_parameters():
        weight.grad = rest["grads"][name]
    held = loose_tensors(learner)
    for name, value in rest["tensors"].items():
        if name not in held or held[name].shape != value.shape:
            _assign(learner, {name: value})
        else:
            reset([held[name]], [value])  # in place, for an optimiser may hold it
    _assign(learner, rest["numbers"])


def helpers(learner: nn.Module) -> dict[str, Any]:
    """Stock optimisers, schedulers and the like: attributes with a `state_dict` of their own."""

    def within(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if hasattr(value, "load_state_dict") and not isinstance(value, nn.Module | type):
            yield name, value
        elif isinstance(value, list | tuple | dict):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from within(f"{name}[{key}]", inner)

    return dict(found for name, _, value in _attributes(learner) for found in within(name, value))


def _numbers(learner: nn.Module) -> dict[str, Any]:
    """Attributes such as counters and running means."""
    return {n: v for n, _, v in _attributes(learner) if isinstance(v, int | float | np.number)}


def _assign(learner: nn.Module, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        path, _, attribute = name.rpartition(".")
        setattr(learner.get_submodule(path), attribute, value)


def reset(tensors: list[Tensor], values: list[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        if not torch.equal(tensor, value):  # a constant may be a view that cannot be written
            tensor.detach().copy_(value)


@contextmanager
def undoing(learner: nn.Module) -> Iterator[Callable[[], list[str]]]:
    """Afterwards its tensors and attributes are as they were. It gives a list of those rebound."""
    tables = [table for m in learner.modules() for table in (vars(m), m._buffers)]
    bound = [dict(table) for table in tables]
    tensors = [*learner.state_dict().values(), *loose_tensors(learner).values()]
    values = [tensor.detach().clone() for tensor in tensors]

    def rebound() -> list[str]:
        pairs = zip(tables, bound, strict=True)
        return [name for now, old in pairs for name in old if now.get(name) is not old[name]]

    try:
        yield rebound
    finally:
        reset(tensors, values)
        for table, old in zip(tables, bound, strict=True):
            table.update(old)


@contextmanager
def evaluating(learner: nn.Module) -> Iterator[None]:
    """Dropout is off meanwhile. Afterwards each module is in the mode that it was in."""
    modes = {module: module.training for module in learner.modules()}
    learner.eval()
    yield
    for module, mode in modes.items():
        module.training = mode


def loose_tensors(learner: nn.Module) -> dict[str, Tensor]:
    """Tensors that are no buffer. In a module that can be replayed they are constants."""
    return {
        name: value
        for name, module, value in _attributes(learner)
        if isinstance(value, Tensor) and not declares(type(module), "replay")
    }


def _attributes(learner: nn.Module) -> Iterator[tuple[str, nn.Module, Any]]:
    for path, module in learner.named_modules():
        for name, value in vars(module).items():
            yield f"{path}.{name}".lstrip("."), module, value


def _without_numpy(value: Any) -> Any:
    """A schedule written with NumPy gives its scalars, which a safe `torch.load` refuses."""
    if type(value) is dict:
        return {key: _without_numpy(inner) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_without_numpy, value))
    return value.item() if isinstance(value, np.generic) else value

"""Components: `module:object` names, and the options that their signatures declare."""

import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from omrl_core.errors import OmrlError, unknown

# Annotate an option with one of these and `plan` checks its range.
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Several = Annotated[int, Field(ge=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]


def load(reference: str) -> Any:
    """The object that `module:object` names."""
    module_name, _, attribute = reference.partition(":")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:  # a user's file can raise anything
        raise OmrlError(
            f"{reference}: importing it failed with {type(error).__name__}: {error}. "
            "Name a component as module:object, such as lab.spread:Spread for lab/spread.py."
        ) from error
    if not hasattr(module, attribute):
        raise unknown(reference, attribute, (name for name in vars(module) if name[0] != "_"))
    return getattr(module, attribute)


def references(value: Any) -> Iterator[str]:
    """The modules of the components that a recipe names."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner.partition(":")[0]] if key == "use" else references(inner)


def parameters(component: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The component's parameters; a class's `**kwargs` stands for those of its base."""
    every = inspect.signature(component, eval_str=True).parameters
    own = {name: p for name, p in every.items() if p.kind is not p.VAR_KEYWORD}
    if isinstance(component, type) and len(own) < len(every):
        return parameters(component.__mro__[1]) | own
    return own


def options(
    component: Callable[..., Any], given: Mapping[str, Any], where: str, others: Iterable[str] = ()
) -> dict[str, Any]:
    """`given`, checked against the component's options and completed with their defaults.

    An option is a parameter that has a default. `where` is the key that errors name, and
    `others` are further keys that are valid there.
    """
    declared = {k: p for k, p in parameters(component).items() if p.default is not p.empty}
    for key in given:
        if key not in declared:
            raise unknown(where, key, [*declared, *others])
    return {
        name: checked(
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            given.get(name, parameter.default),
            f"{where}.{name}",
        )
        for name, parameter in declared.items()
    }


_adapter = cache(TypeAdapter)


def checked(annotation: Any, value: Any, where: str) -> Any:
    """`value` converted to the annotated type, or an error with the nearest valid value."""
    try:
        converted = _adapter(annotation).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        limits = fault.get("ctx", {})
        if fault["type"] == "literal_error":
            raise unknown(where, fault["input"], limits["expected"].split("'")[1::2]) from None
        bound = limits.get("ge", limits.get("le"))
        hint = "" if bound is None else f" The nearest valid value is {bound}."
        raise OmrlError(
            f"{where}: {fault['input']!r} is not valid. {fault['msg']}.{hint}"
        ) from None
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise OmrlError(f"{where}: {value} is not valid. It should be a number.")
    return converted

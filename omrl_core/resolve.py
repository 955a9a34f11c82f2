"""Components: `module:object` names, and the options that their signatures declare."""

import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any

from omrl_core.errors import OmrlError, unknown


class Range:
    """Bounds on a number, as pydantic names them. Declaring options then needs no pydantic."""

    def __init__(self, **bounds: float) -> None:
        self.bounds = bounds

    def __get_pydantic_core_schema__(self, source: Any, handler: Callable[[Any], Any]) -> Any:
        return handler(source) | self.bounds


# Annotate an option with one of these and `plan` checks its range.
Count = Annotated[int, Range(ge=1)]
Natural = Annotated[int, Range(ge=0)]
Several = Annotated[int, Range(ge=2)]
Positive = Annotated[float, Range(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Range(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Range(ge=0, le=1)]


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


def components(value: Any) -> Iterator[str]:
    """The `module:object` of each component that a recipe names."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner] if key == "use" and isinstance(inner, str) else components(inner)


def references(value: Any) -> Iterator[str]:
    """The modules of the components that a recipe names."""
    return (use.partition(":")[0] for use in components(value))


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


def checked(annotation: Any, value: Any, where: str) -> Any:
    """`value` converted to the annotated type, or an error with the nearest valid value."""
    from omrl_core.validation import validated  # pydantic is slow to import, and no job needs it

    return validated(annotation, value, where)

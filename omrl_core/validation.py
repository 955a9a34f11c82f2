"""Checking a user's value against an annotation, behind `resolve.checked`."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from omrl_core.errors import OmrlError, unknown

_adapter = cache(TypeAdapter)


def validated(annotation: Any, value: Any, where: str) -> Any:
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

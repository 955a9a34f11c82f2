"""Stating a property, or failing with its remedy."""

from typing import Any

from omrl_core.errors import OmrlError


def holds(condition: Any, claim: str, remedy: str) -> str:
    if not condition:
        raise OmrlError(f"it is not so that {claim}. {remedy}")
    return claim

"""Named tensors, and the files that hold them. Training alone does not need safetensors."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor


def save_file(tensors: dict[str, Tensor], path: Path) -> None:
    import safetensors.torch

    safetensors.torch.save_file(tensors, path)


def load_file(path: Path) -> dict[str, Tensor]:
    import safetensors.torch

    return safetensors.torch.load_file(path)


def detached(state: Mapping[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    """Contiguous CPU copies that share no memory, as safetensors needs."""
    return {prefix + k: v.detach().to("cpu", copy=True).contiguous() for k, v in state.items()}


def section(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

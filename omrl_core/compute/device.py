"""Choosing the device, and what it can do."""

import torch

from omrl_core.errors import OmrlError


def choose(device: str) -> str:
    """`auto` is CUDA where there is a GPU."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise OmrlError(
            "device: 'cuda' was asked for, but torch finds no GPU. Use 'auto' or 'cpu'."
        )
    return device


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulating it is slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

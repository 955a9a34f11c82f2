"""Choosing the device, and what it can do."""

import logging

import torch

from omrl_core.errors import OmrlError


def choose(device: str) -> str:
    """`auto` is CUDA where a GPU runs torch's kernels. Where one cannot, the log says why."""
    if device != "auto" and not device.startswith("cuda"):
        return device
    wanted = "cuda" if device == "auto" else device
    if not (torch.cuda.is_available() or torch.cuda.device_count()):
        if device == "auto":
            return "cpu"
        raise OmrlError(
            f"device: '{device}' was asked for, but torch finds no GPU. Use 'auto' or 'cpu'."
        )
    try:
        _probe(wanted)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        fault = f"torch (CUDA {torch.version.cuda}) cannot run on the GPU: {cause} {_remedy(cause)}"
        if device != "auto":
            raise OmrlError(f"device: {fault}") from None
        logging.getLogger("omrl").warning(f"Using the CPU, because {fault}")
        return "cpu"
    return wanted


def _probe(device: str) -> None:
    """A GPU can be listed and yet lack a driver or kernels for this build."""
    x = torch.ones(2, 2, device=device)
    (x @ x).sum().item()


def _remedy(cause: str) -> str:
    if any(sign in cause.lower() for sign in ("memory", "alloc", "busy", "ordinal")):
        return "Free the GPU, or choose another with CUDA_VISIBLE_DEVICES."
    return (
        "CUDA 13 needs driver 580 or newer, and a GPU newer than the V100. Update the driver, or "
        "install torch's build for CUDA 12.6; see docs/gpu.md."
    )


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulating it is slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

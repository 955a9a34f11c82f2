"""Rough costs of training on one CPU core. They order jobs, scale progress bars and size a run."""

from collections.abc import Mapping
from typing import Any

from omrl_core.types import Spec

FLOPS = 75e9
UPDATE_OVERHEAD = 1.5e-3  # seconds that an update spends outside its matrix products
# Floating-point operations per weight and row in one update, for a backbone's critics together.
CRITIC_PASSES = {"Brac": 28, "Sac": 26, "Td3Bc": 20, "Iql": 24}
DUAL_PASSES = 62


def seconds(recipe: Mapping[str, Any], spec: Spec) -> float:
    """For one seed of any learner, judged from its options of the usual names."""
    options = recipe["options"]
    rows = _size(options, "tasks", 1) * _size(options, "batch", 256)
    steps = _size(options, "steps", 1000)
    backbone = options.get("backbone")
    if {"window", "prompt", "heads"} <= options.keys():  # a decision transformer
        tokens = 3 * rows * (_size(options, "window", 1) + _size(options, "prompt", 0))
        weights = 12 * _size(options, "depth", 2) * _size(options, "width", 64) ** 2
        updates = steps + _size(options, "model_steps", 0)
        return 3 * UPDATE_OVERHEAD * updates + steps * 12 * tokens * weights / FLOPS
    if not (isinstance(backbone, Mapping) and "use" in backbone):
        own = _weights(spec, options)
        flops = 50 * rows * own + 200 * own * _size(options, "code", 0)
        return steps * (3 * UPDATE_OVERHEAD + flops / FLOPS)
    passes = CRITIC_PASSES.get(backbone["use"].partition(":")[2], 0)
    passes += DUAL_PASSES * (backbone["options"].get("divergence") == "dual")
    flops = 6 * rows * _weights(spec, options.get("policy", {}))
    flops += passes * rows * _weights(spec, backbone["options"])
    if "objectives" in options:
        context = _size(options, "tasks", 1) * _size(options, "context_size", spec.horizon)
        encoder = _weights(spec, options.get("encoder", {}))
        flops += 6 * context * encoder * len(options["objectives"])
        flops += _further_networks(spec, options)
    steps += (_size(options, "pretrain_steps", 0) + _size(options, "model_steps", 0)) / 2
    window = min(_size(options, "window", 0), 2 * spec.horizon)
    steps += _size(options, "vae_steps", 0) * window / 15
    return steps * (UPDATE_OVERHEAD + flops / FLOPS)


def _further_networks(spec: Spec, options: Mapping[str, Any]) -> float:
    """Operations per update, overheads included, of an objective's GAN and of a world model."""
    tasks, call, flops = _size(options, "tasks", 1), UPDATE_OVERHEAD * FLOPS, 0.0
    for own in (part["options"] for part in options["objectives"].values()):
        each = 20 * tasks * _size(own, "batch", 0) * _weights(spec, own)
        flops += _size(own, "gan_steps", 0) * (call + each)
    width, state = _size(options, "model_width", 0), _size(options, "state_size", 0)
    each = 6 * tasks * _size(options, "model_batch", 0) * width * (2 * width + 20 * state)
    flops += _size(options, "unroll", 0) * (call + each) / _size(options, "encoder_period", 1)
    return flops


def _size(options: Mapping[str, Any], key: str, otherwise: int) -> float:
    value = options.get(key)
    return value if isinstance(value, int) else otherwise


def _weights(spec: Spec, sizes: Mapping[str, Any]) -> float:
    width, depth = _size(sizes, "width", 64), _size(sizes, "depth", 2)
    return (spec.obs + spec.act + 8) * width + (depth - 1) * width**2

"""The learners and settings that every property is tried on."""

from dataclasses import replace

from omrl_core.presets import catalogue, recipes
from omrl_core.presets.tags import Tags

FAST = Tags("fast", "point-robot", "point", "gcc", "expert")
TOY = replace(FAST, smoke=True)
LEARNERS = [name for name in recipes.learners() if name != "context"]
CASES = {name: (name, {}) for name in LEARNERS}
CASES |= {f"focal+{name}": ("focal", {"backbone": name}) for name in catalogue.built_in("backbone")}
del CASES["focal+brac"]  # which is focal
CASES["generative corro"] = "corro", {"objectives": {"infonce": {"source": "generative"}}}
PLAIN = "prompt-dt", "meta-dt"  # in stock PyTorch: one seed at a time, and never replayed

# Every branch that depends on the step's number is taken more than once.
BRANCHES = {
    "periods": ("retro-unicorn", {"tasks_period": 3, "backbone": "td3bc", "steps": 45}),
    "dual": ("focal", {"brac": {"divergence": "dual", "alpha_lr": 1, "value_penalty": True}}),
    "pretraining": ("corro", {"tasks_period": 2, "pretrain_steps": 45}),
    "gentle's relabelling": ("gentle", {"relabel_period": 5, "model_batch": 64}),
    "continuous spc": ("spc", {"states": "continuous"}),
    "windows": ("borel", {"window": 16}),
}

"""`omrl check` passes the examples and the built-ins, and catches the usual mistakes."""

import pytest
from workspaces import ROOT, blocks

from omrl_core.checks import check
from omrl_core.errors import OmrlError
from omrl_core.presets import catalogue

EXAMPLES = ["lab.spread:Spread", "lab.best:best_draw", "lab.slide:Slide", "lab.gru:Gru"]
MIXING = """    speedups = ["batch"]
    def loss(self, encoding):
        encoding = encoding._replace(z=encoding.z * encoding.z.std())
"""
GROWING = """self.past = [*getattr(self, "past", []), step]
        self.optimiser.param_groups[0]["lr"] = 0.01 / len(self.past)"""
BUILT_IN = [use for kind in ("objective", "rule") for use in catalogue.built_in(kind).values()]


@pytest.mark.parametrize(
    "reference", [*EXAMPLES, *BUILT_IN, "lab.gru:GruAgent", "omrl_core.envs.point:PointRobotSparse"]
)
@pytest.mark.slow
def test_sound_components_pass(reference):
    assert len(list(check(reference))) >= 4


@pytest.mark.parametrize(("example", "old", "new", "message"), [
    (0, ".mean((1, 2))", ".mean()", "one value per seed"),
    (0, " + 1e-6", "", "gradient are finite"),
    (0, "encoding.z, ", "encoding.z.detach(), ", "has a gradient"),
    (0, "    def loss(self, encoding: Encoding) -> Tensor:\n", MIXING, "seeds are beside it"),
    (0, "encoding.tasks", "encoding.task", r"failed at broken\w+.py, line \d+: AttributeError"),
    (1, "trial.budget", "trial.budget + 1", "more than its 19 adaptation episodes"),
    (1, "trial.rng)", "np.random.default_rng())", "same seed gives the same returns"),
    (1, "    draws =", "    trial.offline()\n    draws =", "may not ask"),
    (1, "    draws =", "    agent.embeddings.add_(1)\n    draws =", "leaves the agent unchanged"),
    (2, "default_rng(seed)", "default_rng()", "same seed gives the same tasks"),
    (2, "[:, 0]", "", r"rewards and terminations \[tasks\]"),
    (2, "0.1 * action", "0.1 * action + np.random.random()", "fix an episode"),
    (2, "0.1 * action", "0.1 * action.mean()", "same beside others as alone"),
    (3, "loss.backward()", "pass", "training changes the agent"),
    (3, "loss.backward()", "(loss * torch.Generator().seed()).backward()", "the same weights"),
    (3, "self.schedule.step()", GROWING, "killed training resumes"),
    (3, "self.schedule.step()", "self.agent.head[0].p = 0.5", "head.0.p would be lost"),
    (3, "self.head =", "self.noise = torch.rand(2); self.head =", "noise would be lost"),
    (3, 'return {"loss": loss}', "return loss", "must return a dict"),
    (3, "data.task_count, 8,", "data.task_count, np.int64(8),", "cannot be saved"),
    (3, "    produces = GruAgent", "    produces, speedups = GruAgent, ['replay']", "in Python"),
])  # fmt: skip
def test_a_mistake_is_named(example, old, new, message, tmp_path, monkeypatch):
    module, _, name = EXAMPLES[example].partition(":")
    source = (ROOT / module.replace(".", "/")).with_suffix(".py").read_text()
    broken = f"broken{abs(hash((old, new)))}"
    (tmp_path / f"{broken}.py").write_text("import numpy as np\n" + source.replace(old, new))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OmrlError, match=message):
        list(check(f"{broken}:{name}"))


@pytest.mark.parametrize("name", ["Attentive", "Filtered"])
def test_the_manuals_encoder_and_backbone_pass(name, tmp_path, monkeypatch):
    (source,) = (block for block in blocks("extending", "python") if f"class {name}(" in block)
    (tmp_path / f"manual_{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert "acts the same" in list(check(f"manual_{name}:{name}"))[-1]


def test_a_collector_is_told_from_a_rule():
    assert next(check("omrl_core.collect.uniform:uniform")).startswith("it gives random data")


def test_the_examples_are_short():
    lines = {path.stem: len(path.read_text().splitlines()) for path in (ROOT / "lab").glob("*.py")}
    assert lines.pop("gru") <= 60 and max(lines.values()) < 40

"""What holds for every learner: independent seeds, resuming, loud divergence, checkpoints."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from learner_cases import CASES, FAST, LEARNERS, PLAIN, TOY
from toys import assert_same, point_data, toy_learner, weights

from omrl_core import api
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.compute.layers import use_bfloat16
from omrl_core.compute.resume import Resume
from omrl_core.errors import Diverged, OmrlError
from omrl_core.learners.train import build, train
from omrl_core.presets import recipes
from omrl_core.presets.tags import PROTOCOLS


@pytest.mark.parametrize(("name", "changes"), CASES.values(), ids=CASES)
def test_a_seed_in_a_batch_is_the_same_seed_alone(name, changes):
    data, recipe = point_data()[0], recipes.learner(name, TOY, changes)
    other, together, _ = train(data, recipe, [5, 1, 2], "cpu")
    _, elsewhere, _ = train(data, recipe, [7, 1, 3], "cpu")
    assert_same(together, elsewhere)
    assert other.log != together.log == elsewhere.log
    (alone,) = train(data, recipe, [1], "cpu")
    if name == "borel":  # torch rounds its GRU differently in a batch of another size
        torch.testing.assert_close(weights(together), weights(alone), rtol=0, atol=1e-6)
    else:
        assert_same(together, alone)
        assert together.log == alone.log


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.slow
def test_paper_presets_run_and_keep_seeds_apart(name, protocol):
    tags = replace(TOY, preset="paper", protocol=protocol)
    data, recipe = point_data()[0], recipes.learner(name, tags, {"steps": 4})
    assert_same(train(data, recipe, [0, 1], "cpu")[1], train(data, recipe, [1], "cpu")[0])


@pytest.mark.parametrize(
    "name",
    [
        "retro",
        "corro",
        "csro",
        "focal-ensemble",
        "macaw",
        "borel",
        "gentle",
        "spc",
        "recall",
        *PLAIN,
    ],
)
@pytest.mark.parametrize("killed_at", [0.15, 0.75])
def test_a_killed_training_resumes_to_the_same_weights(name, killed_at, tmp_path, monkeypatch):
    data, recipe, reported = point_data()[0], recipes.learner(name, TOY, {}), []
    monkeypatch.setattr(Resume, "interval", 0)

    def die(fraction):
        if fraction > killed_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, recipe, [0], "cpu", tmp_path, die)
    monkeypatch.undo()
    (resumed,) = train(data, recipe, [0], "cpu", tmp_path, reported.append)
    (whole,) = train(data, recipe, [0], "cpu")
    assert min(reported) > killed_at
    assert_same(resumed, whole)
    assert resumed.log == whole.log


@pytest.mark.parametrize(
    ("name", "period"), [("retro", 2), ("retro-unicorn", 2), ("classifier", 1)]
)
def test_skipped_steps_touch_neither_the_encoder_nor_its_optimiser(name, period):
    learner = toy_learner(name)
    parts = learner.encoder, learner.objective_modules, learner.encoder_optimiser, learner.backbone

    def state():
        return [[value.clone() for value in part.state_dict().values()] for part in parts]

    for step in range(4):
        before = state()
        learner.update(step)
        moved = [not all(map(torch.equal, *pair)) for pair in zip(before, state(), strict=True)]
        assert moved == [step % period == 0] * 3 + [True]


def test_corro_freezes_its_encoder_and_the_critic_trains_its_attention():
    learner = toy_learner("corro")
    before = {key: value.clone() for key, value in learner.encoder.state_dict().items()}
    learner.update(0)
    after = learner.encoder.state_dict()
    assert [key for key in before if not torch.equal(before[key], after[key])] == ["attention"]


def test_the_shift_is_the_distance_that_fixed_contexts_move():
    learner = toy_learner("classifier")
    before = learner.encoder(learner.fixed_contexts)
    shift = learner.update(0)["representation_shift"]
    moved = (learner.encoder(learner.fixed_contexts) - before).square().sum(-1).sqrt().mean(1)
    assert (moved > 0).all()
    torch.testing.assert_close(shift, moved.detach())


@pytest.mark.parametrize(("name", "inputs"), [
    ("focal", {"obs", "actions", "rewards"}),
    ("classifier", {"obs", "actions", "rewards", "next_obs", "done"}),
    ("corro", {"obs", "actions", "rewards", "next_obs"}),
])  # fmt: skip
def test_the_encoder_reads_exactly_the_papers_fields(name, inputs):
    learner = build(point_data()[0], recipes.learner(name, replace(TOY, preset="paper"), {}), [0])
    context, embed = learner.next_context(0), learner.encoder.embed
    changed = {
        field: context._replace(**{field: getattr(context, field) + 1}) for field in context._fields
    }
    plain = embed(context, noisy=False)
    assert {
        f for f, c in changed.items() if not torch.equal(embed(c, noisy=False), plain)
    } == inputs


def test_the_ensembles_policy_is_focals():
    data = point_data()[0]
    focal, ensemble = (
        train(data, recipes.learner(n, TOY, {}), [0], "cpu")[0] for n in ("focal", "focal-ensemble")
    )
    assert all(torch.equal(value, weights(ensemble)[key]) for key, value in weights(focal).items())


def test_every_snapshot_of_the_ensemble_has_trained_models():
    data, recipe = point_data()[0], recipes.learner("focal-ensemble", TOY, {"snapshots": 3})
    checkpoint = train(data, recipe, [0], "cpu")[0].checkpoint
    agents = [build(data, recipe, [0]).export(), *dict(checkpoint.earlier()).values()]
    episodes = data.episodes(10 * np.arange(data.task_count))
    errors = [agent.uncertainty(episodes, agent.embeddings[0], "error").mean() for agent in agents]
    assert len(errors) == 4 and (np.diff(errors) < 0).all()
    assert not torch.equal(agents[0].reward_model.weight, agents[1].reward_model.weight)


def test_divergence_names_the_seed_and_step():
    recipe = recipes.learner("focal", TOY, {"brac": {"reward_scale": 1e30}})
    with pytest.raises(Diverged, match="seed 3 diverged at step 0 of phase 'policy': critic_loss"):
        train(point_data()[0], recipe, [3], "cpu")


def test_bfloat16_products_give_nearly_the_float32_losses():
    recipe = recipes.learner(
        "focal", replace(FAST, preset="paper"), {"batch": 8, "context_size": 8}
    )
    plain, quick = (build(point_data()[0], recipe | {"bfloat16": False}, [0]) for _ in range(2))
    use_bfloat16(quick)
    expected, found = plain.update(0), quick.update(0)
    torch.testing.assert_close(found, expected, rtol=0.02, atol=1e-3)
    assert not torch.equal(quick.agent.policy.net.weight1, plain.agent.policy.net.weight1)
    assert {parameter.dtype for parameter in quick.parameters()} == {torch.float32}


@pytest.mark.parametrize(("name", "changes"), CASES.values(), ids=CASES)
def test_updates_never_read_a_value_back_from_the_device(name, changes, monkeypatch):
    seeds, shapes = ([0], [()]) if name in PLAIN else ([0, 1], [(2,)])
    if name == "recall":  # one seed at a time, and only its backbone has the seed axis
        seeds, shapes = [0], [(), (1,)]
    learner = toy_learner(name, seeds, **changes)
    getattr(learner, "relabelled", None)  # BOReL does this once, between its phases
    for method in ("item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "nonzero"):
        monkeypatch.setattr(torch.Tensor, method, lambda *_, m=method: pytest.fail(f"called {m}"))
    once = getattr(learner, "fit_tasks", None)  # recall's closed-form phase
    metrics = [p.update(0) for p in learner.phases() if p.steps and p.update != once]
    monkeypatch.undo()
    assert all(value.shape in shapes for phase in metrics for value in phase.values())


RULES = {"focal": "gcc", "focal-ensemble": "uncertainty", "macaw": "maml", "borel": "recurrent"}
RULES |= {"gcc-plus": "gcc-plus", "corro": "offline", "blind": "blind", "oracle": "oracle"}


@pytest.mark.parametrize(("name", "rule"), RULES.items())
def test_a_saved_checkpoint_acts_as_before(name, rule, tmp_path):
    data, test = point_data()
    checkpoint = train(data, recipes.learner(name, TOY, {}), [0], "cpu")[0].checkpoint
    checkpoint.save(tmp_path / "model")
    loaded = Checkpoint.load(tmp_path / "model")
    before, after = (
        api.evaluate(one, test, rule, episodes=3).returns for one in (checkpoint, loaded)
    )
    assert np.array_equal(before, after)
    assert [step for step, _ in loaded.earlier()] == [10]


@pytest.mark.parametrize(("change", "message"), [
    ({"format": 3}, "format version 3.*Upgrade omrl"),
    ({"sha256": "0"}, "agent.safetensors does not match its checksum"),
    ({"kind": "os:system"}, "would import .os."),
])  # fmt: skip
def test_a_damaged_or_newer_checkpoint_is_refused(change, message, tmp_path):
    train(point_data()[0], recipes.learner("blind", TOY, {}), [0], "cpu")[0].checkpoint.save(
        tmp_path
    )
    manifest = tmp_path / "agent.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(OmrlError, match=message):
        Checkpoint.load(tmp_path)


@pytest.mark.parametrize("name", RULES)
def test_stored_checkpoints_of_format_1_still_act(name):
    stored = Path(__file__).parents[1] / "stored/checkpoints-1"
    outcome = api.evaluate(Checkpoint.load(stored / name), point_data()[1], RULES[name], episodes=2)
    expected = json.loads((stored / "returns.json").read_text())[name]
    assert outcome.scored.tolist() == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("name", [*RULES, "gru"])
def test_stored_checkpoints_of_format_2_still_act(name):
    stored = Path(__file__).parents[1] / "stored/checkpoints-2"
    checkpoint = Checkpoint.load(stored / name, trust=["lab.gru"])
    outcome = api.evaluate(checkpoint, point_data()[1], RULES.get(name, "offline"), episodes=2)
    expected = json.loads((stored / "returns.json").read_text())[name]
    assert outcome.scored.tolist() == pytest.approx(expected, abs=1e-2)

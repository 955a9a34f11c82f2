"""A user's learner, agent, encoder or backbone gets all that a built-in one does."""

import json
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from learner_cases import TOY
from tensorboardX.proto.event_pb2 import Event
from toys import assert_same, point_data

from omrl_core import api
from omrl_core.agents.checkpoint import Checkpoint
from omrl_core.compute.resume import Resume
from omrl_core.errors import OmrlError
from omrl_core.learners.train import train
from omrl_core.presets import catalogue, recipes
from omrl_core.types import Context, Spec

ROOT = Path(__file__).parents[2]
OWN = {
    "gru": {"learner": "lab.gru:Gru", "steps": 8},
    "untidy": {"learner": "own_methods:Untidy"},
    "encoder": {
        "base": "focal",
        "encoder": {"use": "own_methods:Attentive", "heads": 2},
        "steps": 8,
    },
    "backbone": {"base": "focal", "backbone": "own_methods:Regression", "steps": 8},
}


def recipe(name, **changes):
    return recipes.learner(name, TOY, OWN.get(name, {}) | changes)


def saved(result, folder):
    result.checkpoint.save(folder)
    return [path.read_bytes() for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("name", OWN)
@pytest.mark.slow
def test_a_seed_gives_the_same_bytes_beside_others_and_after_a_kill(name, tmp_path, monkeypatch):
    data, reported = point_data()[0], []
    other, whole = train(data, recipe(name), [0, 1], "cpu")
    monkeypatch.setattr(Resume, "interval", 0)

    def die(fraction):
        if fraction > 0.65:  # part way through the second seed
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(data, recipe(name), [2, 1], "cpu", tmp_path, die)
    monkeypatch.undo()
    _, resumed = train(data, recipe(name), [2, 1], "cpu", tmp_path, reported.append)
    assert min(reported) > 0.65
    assert saved(resumed, tmp_path / "resumed") == saved(whole, tmp_path / "whole")
    assert resumed.log == whole.log != other.log


def test_training_and_evaluating_leave_the_callers_generators_alone():
    def draws(work):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        work()
        return torch.rand(()).item(), np.random.random(), random.random()

    def work():
        checkpoint = train(point_data()[0], recipe("untidy"), [0], "cpu")[0].checkpoint
        api.evaluate(checkpoint, point_data()[1], "offline")

    assert draws(work) == draws(lambda: None)


@pytest.mark.parametrize(("name", "module"), [("gru", "lab.gru"), ("encoder", "own_methods")])
def test_a_checkpoint_imports_only_what_the_caller_names(name, module, tmp_path, monkeypatch):
    checkpoint = train(point_data()[0], recipe(name), [0], "cpu")[0].checkpoint
    checkpoint.save(tmp_path)
    loaded = Checkpoint.load(tmp_path, trust=[f"{module}:Anything"])
    before, after = (api.evaluate(c, point_data()[1], episodes=3) for c in (checkpoint, loaded))
    assert np.array_equal(before.returns, after.returns)
    assert not loaded.agent.training and len(list(loaded.earlier())) == 1
    monkeypatch.delitem(sys.modules, module)
    for trust in ([], ["lab"], ["lab.spread:Spread"], module + "2"):
        with pytest.raises(OmrlError, match=f"would import '{module}'.*trust="):
            Checkpoint.load(tmp_path, trust)
    assert module not in sys.modules


@pytest.mark.parametrize("where", ["kind", "encoder"])
def test_a_checkpoint_calls_nothing_in_omrl_but_agents_and_encoders(where, tmp_path):
    train(point_data()[0], recipe("focal", steps=1), [0], "cpu")[0].checkpoint.save(tmp_path)
    manifest, stranger = json.loads((tmp_path / "agent.json").read_text()), "omrl_core.files:Path"
    if where == "kind":
        manifest["kind"] = stranger
    else:
        manifest["config"]["encoder"]["use"] = stranger
    (tmp_path / "agent.json").write_text(json.dumps(manifest))
    with pytest.raises(OmrlError, match="files:Path is not an"):
        Checkpoint.load(tmp_path)


@pytest.mark.parametrize(("name", "changes", "batched", "critic"), [
    ("focal", {}, True, "dense"),
    ("focal", {"dense_critic": False}, True, "sparse"),
    ("focal", {"backbone": "bc"}, True, None),
    ("gcc-plus", {}, True, None),
    ("macaw", {}, True, "sparse"),
    ("gru", {}, False, None),
    ("encoder", {}, False, "dense"),
    ("backbone", {}, False, None),
    ("own_methods:Subclass", {"objectives": {"metric": 1}}, False, "dense"),
])  # fmt: skip
def test_traits_say_what_runs(name, changes, batched, critic):
    made = recipe(name, **changes)
    assert recipes.traits(made)[1:4] == (batched, critic, False)
    assert made["execution"] == ("auto" if batched else "eager")
    assert 0 < recipes.seconds(made, Spec(2, 2, 20)) < 1


def test_an_encoder_never_sees_the_episodes_that_a_rule_left_out():
    data, test = point_data()
    agent, rng = (
        train(data, recipe("encoder"), [0], "cpu")[0].checkpoint.agent,
        np.random.default_rng(),
    )
    kept, left_out = test.episodes(np.array([0, 10])), test.episodes(np.array([50, 11]))
    z = agent.infer(Context.of([kept, left_out], np.array([[True, False], [True, True]])), rng)
    torch.testing.assert_close(z[0], agent.infer(Context.of([kept]), rng)[0])


def test_only_a_declared_critic_is_given_dense_rewards():
    data, seen = point_data("point-robot-sparse", episodes=0, wandering=5)[0], {}
    for name in ("Untidy", "WithCritic"):
        (result,) = train(data, recipe(f"own_methods:{name}", normalise=False), [0], "cpu")
        seen[name] = max(row["value"] for row in result.log if row["metric"] == "reward")
    assert seen["Untidy"] <= 1 < seen["WithCritic"]  # a sparse reward is at most 1


@pytest.mark.parametrize(("changes", "message"), [
    ({"learner": "lab.gru:GruAgent"}, "must subclass omrl_core.learners.base.Learner"),
    ({"learner": "omrl_core.learners.base:Learner"}, "as `produces`"),
    ({"learner": "lab.gru:Gru", "widht": 8}, "Did you mean 'width'"),
    ({"learner": "lab.gru:Gru", "anneal": True}, "'anneal' is not known"),
    ({"base": "focal", "encoder": "lab.gru:Gru"}, "must subclass omrl_core.agents.encoder"),
    ({"base": "focal", "encoder": {"use": "own_methods:Attentive", "depth": 1}}, "'depth' is not"),
    ({"base": "focal", "backbone": "lab.gru:Gru"}, "must subclass omrl_core.backbones.base"),
    ({}, "'mine' is not known"),
])  # fmt: skip
def test_a_wrong_entry_stops_before_training(changes, message):
    with pytest.raises(OmrlError, match=message):
        recipes.learner("mine", TOY, changes)


def scalars(folder):
    """Each record of an event file is its length, a checksum, the event and a checksum."""
    data = b"".join(path.read_bytes() for path in folder.iterdir())
    while data:
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        yield from ((one.tag, event.step, one.simple_value) for one in event.summary.value)


@pytest.mark.parametrize("name", ["blind", "untidy"])
def test_each_seeds_losses_go_to_its_tensorboard_folder(name, tmp_path, monkeypatch):
    data, folders = point_data()[0], {seed: tmp_path / str(seed) for seed in (3, 5)}
    results = train(data, recipe(name, steps=3), [3, 5], "cpu", watch=folders)
    for folder, result in zip(folders.values(), results, strict=True):
        logged = [(f"policy/{row['metric']}", row["step"], row["value"]) for row in result.log]
        assert sorted(scalars(folder)) == sorted(logged)
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    (unwatched,) = train(data, recipe(name, steps=3), [5], "cpu", watch={5: tmp_path / "none"})
    assert_same(unwatched, results[1])
    assert not (tmp_path / "none").exists()


def test_a_new_method_is_a_new_folder(tmp_path, monkeypatch):
    shutil.copytree(catalogue.METHODS, tmp_path / "methods")
    (tmp_path / "methods/new").mkdir()
    presets, before = tmp_path / "methods/new/presets.yaml", recipe("focal")
    presets.write_text("names: {rule: {new: 'rule:new'}}\nlearners: {new: {base: retro}}")
    monkeypatch.setattr(catalogue, "METHODS", tmp_path / "methods")
    monkeypatch.setattr(catalogue, "methods", catalogue.methods.__wrapped__)
    assert catalogue.reference("rule", "new") == "omrl_core.methods.new.rule:new"
    monkeypatch.setattr(catalogue, "methods", catalogue.methods().copy)
    assert recipe("new") == recipe("retro") and recipe("focal") == before
    catalogue.methods()["new"]["learners"]["focal"] = {}
    with pytest.raises(OmrlError, match="the name 'focal' is taken"):
        recipes.learners()


@pytest.mark.slow
def test_a_job_imports_no_other_method_and_nothing_slow():
    script = """
import json, sys
from omrl_core.learners.train import train
from omrl_core.data.dataset import Dataset, Meta
import numpy as np
ones, meta = np.ones((4, 2), "f4"), Meta("toy", "expert", 20, [0, 1])
lengths, tasks = np.ones(2, int), np.arange(2)
data = Dataset(meta, ones, ones[:2], ones[0], lengths, lengths == 0, tasks, tasks)
train(data, json.loads(sys.argv[1]), [0], "cpu")
print(*sys.modules)
"""
    command = [sys.executable, "-c", script, json.dumps(recipe("focal", execution="replay"))]
    loaded = set(subprocess.check_output(command, cwd=ROOT, text=True).split())
    assert {m.split(".")[2] for m in loaded if m.startswith("omrl_core.methods.")} == {"focal"}
    assert not loaded & {"torch._dynamo", "pydantic", "omrl_core.names", "omrl_core.presets"}
    assert "omrl_core.compute.tape" in loaded

import hashlib
import re
from dataclasses import replace

import numpy as np
import pytest
from toys import point_data
from workspaces import ROOT

from omrl_core import api, names
from omrl_core.data import minari_io
from omrl_core.errors import OmrlError
from omrl_core.presets import recipes
from omrl_core.presets.tags import Tags

BRIEF = {"random_episodes": 2, "iterations": 2, "updates_per_iteration": 1, "checkpoints": 1}


def test_a_dataset_regenerates_from_its_settings_to_a_pinned_digest():
    data = api.collect("point-robot", "random", tasks=4, episodes=3, sac=BRIEF)
    values = np.concatenate([data.obs.ravel(), data.actions.ravel(), data.rewards.round(3)])
    assert hashlib.sha256(values.tobytes()).hexdigest()[:16] == "f0642ea13123fae6"


def test_the_expert_data_scores_one_and_random_actions_zero():
    family, changes = names.family("point-robot"), {"tasks": 4, "episodes": 10, "sac": BRIEF}
    for quality, expected in {"expert": 1, "random": 0}.items():
        data = api.collect("point-robot", quality, **changes)
        scale = np.mean(data.meta.expert_returns), np.mean(data.meta.random_returns)
        assert family.score(data.returns, *scale).mean() == pytest.approx(expected, abs=1e-9)


def test_the_api_refuses_what_would_give_a_wrong_number():
    train, test = point_data()
    (checkpoint,) = api.train(train, "focal", steps=1)
    with pytest.raises(OmrlError, match="were trained on"):
        api.evaluate(checkpoint, train)
    with pytest.raises(OmrlError, match="the rule maml cannot adapt"):
        api.evaluate(checkpoint, test, "maml")
    with pytest.raises(OmrlError, match="horizon=10"):
        api.evaluate(checkpoint, point_data("point-robot-short")[1])
    with pytest.raises(OmrlError, match="Did you mean 'steps'"):
        api.train(train, "focal", step=1)
    with pytest.raises(OmrlError, match=r"'focall' is not known\. Did you mean 'focal'"):
        api.train(train, "focall")


def test_the_paper_presets_are_those_in_the_manual():
    rows = re.findall(
        r"^\| `(\S+)` on `(\S+)` \| (.+) \|$", (ROOT / "docs/methods.md").read_text(), re.M
    )
    assert len(rows) == 5
    for learner, family, documented in rows:
        tags = Tags.of(names.family(family), "expert", "paper", "gcc")
        found = recipes.learner(learner, tags, {})["options"]
        brac, (objective,) = found["backbone"]["options"], found["objectives"].values()
        cells = [
            f"{found['steps']:,}",
            found["context_size"] or "1 episode",
            "{depth}×{width} → {latent}".format(**found["encoder"]),
            f"{objective['weight']:g}",
            "{depth}×{width}".format(**found["policy"]),
            brac["discount"],
            f"{brac['reward_scale']:g}",
            brac["divergence"],
        ]
        assert " | ".join(map(str, cells)) == documented
        assert (found["tasks"], found["batch"], found["encoder_lr"], brac["lr"]) == (
            16,
            256,
            3e-4,
            3e-4,
        )


def test_a_dataset_gets_no_code_imported_unless_the_caller_names_it(tmp_path, monkeypatch):
    data = api.collect("lab.slide:Slide", "random", tasks=3, episodes=1, sac=BRIEF)
    minari_io.write(data, tmp_path, "omrl/slide/random-v0")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    with pytest.raises(OmrlError, match=r"would import 'lab\.slide:Slide'"):
        api.load_dataset("omrl/slide/random-v0")
    assert api.load_dataset("omrl/slide/random-v0", family="lab.slide:Slide").task_count == 3


@pytest.mark.slow
def test_sparse_medium_data_is_halfway_in_the_sparse_return():
    data = api.collect("point-robot-sparse", "medium", tasks=6, episodes=10, task_seed=100)
    assert 0.3 < data.returns.mean() / np.mean(data.meta.expert_returns) < 0.7


def test_a_copy_of_trained_tasks_is_refused_under_any_name_and_numbers():
    train, test = point_data()
    (checkpoint,) = api.train(train, "blind", steps=1)

    def reimported(data):
        numbers, rounded = range(500, 500 + data.task_count), np.round(data.meta.tasks, 4).tolist()
        changes = {"family": "copy", "task_ids": [*numbers], "tasks": rounded, "provenance": {}}
        return replace(data, meta=replace(data.meta, **changes))

    with pytest.raises(
        OmrlError, match="24 of these tasks, the first being task 500, were trained"
    ):
        api.evaluate(checkpoint, reimported(train), "blind")
    assert len(api.evaluate(checkpoint, reimported(test), "blind").scored) == 6


def test_a_data_seed_gives_other_episodes_of_the_same_tasks_and_split():
    sizes = {"tasks": 8, "episodes": 1, "sac": BRIEF}
    first, second = (api.collect("point-robot", "random", data_seed=k, **sizes) for k in (0, 1))
    assert (first.meta.tasks, first.meta.sets) == (second.meta.tasks, second.meta.sets)
    assert not np.array_equal(first.actions, second.actions)
    stated = [task for task, side in enumerate(first.meta.sets) if side == "test"]
    assert api.split(second)[1].meta.task_ids == stated

    sets = api.sets(first, "ood")
    assert [sets[name].meta.task_ids for name in ("ood-far", "ood-near")] == [[0, 7], [1, 6]]


def test_tasks_of_several_families_are_evaluated_side_by_side():
    train, test = point_data()
    (checkpoint,) = api.train(train, "blind", steps=1)
    families = ["point-robot-sparse", "point-robot", "point-robot"] * 2

    def returns(**changes):
        return api.evaluate(
            checkpoint, replace(test, meta=replace(test.meta, **changes)), "blind"
        ).scored

    dense, sparse = returns(), returns(environment="point-robot-sparse")
    expected = np.where(np.array(families) == "point-robot", dense, sparse)
    assert returns(families=families).tolist() == expected.tolist() and (dense != sparse).all()

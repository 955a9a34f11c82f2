"""Every method learns Point-Robot. The optimum is about -3.9, and ignoring the task gives -15."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from toys import point_data

from omrl_core import api

pytestmark = pytest.mark.slow
STEPS = 600
expert_data = partial(point_data, tasks=100)  # as many tasks as the benchmark has


@cache
def trained(learner, backbone=None):
    changes = {"backbone": backbone} if backbone else {}
    return api.train(expert_data()[0], learner, steps=STEPS, device="cpu", **changes)[0]


def mean_return(checkpoint, rule, **options):
    return api.evaluate(checkpoint, expert_data()[1], rule, **options).scored.mean()


@pytest.mark.parametrize(
    "learner",
    [
        *("classifier", "retro", "unicorn", "csro", "corro", "retro-focal", "retro-unicorn"),
        *("macaw", "pearl", "gentle", "er-trl", "spc"),
    ],
)
def test_offline_context_gives_the_task_and_another_tasks_context_misleads(learner):
    checkpoint, (_, test) = trained(learner), expert_data()
    swapped = replace(test, meta=replace(test.meta, tasks=test.meta.tasks[::-1]))
    own = mean_return(checkpoint, "offline")
    assert own > -7.5
    assert api.evaluate(checkpoint, swapped, "offline").scored.mean() < own - 5


@pytest.mark.parametrize("backbone", ["brac", "td3bc", "iql", "bc"])
def test_each_constrained_backbone_learns_from_expert_data(backbone):
    assert mean_return(trained("focal", backbone), "offline") > -7


@pytest.mark.parametrize("backbone", ["sac", "brac", "td3bc", "iql"])
def test_critics_improve_on_data_that_only_wanders(backbone):
    data, test = point_data(episodes=0, wandering=30)
    (checkpoint,) = api.train(data, "oracle", steps=STEPS, backbone=backbone)
    assert data.returns.mean() < -20
    assert api.evaluate(checkpoint, test, "oracle").scored.mean() > -14


def test_bracs_dual_form_learns_with_the_authors_constants():
    dual = {"divergence": "dual", "alpha": 50, "alpha_lr": 1, "reward_scale": 5, "temperature": 1}
    rates = {"loosening": 1, "lr": 1e-3, "dual_lr": 5e-3, "output_penalty": 1e-3}
    changes = {"steps": 1600, "return_weight": 0, "brac": dual | rates}
    (checkpoint,) = api.train(expert_data()[0], "oracle", **changes)
    assert mean_return(checkpoint, "oracle") > -9


def test_gcc_finds_the_task_online_where_focal_does_not():
    checkpoint = trained("focal", "brac")
    assert mean_return(checkpoint, "gcc") > -6
    assert mean_return(checkpoint, "everything") < -12


def test_gcc_plus_finds_the_goal_in_few_episodes_and_owes_it_to_their_rewards():
    checkpoint = trained("gcc-plus")
    assert mean_return(checkpoint, "gcc-plus") > -4.3
    assert mean_return(checkpoint, "gcc-plus", episodes=4) > -5
    assert mean_return(checkpoint, "gcc-plus", episodes=4, confidence=0) < -7


def test_recall_reads_the_task_from_anyones_steps_and_climbs_beyond_data_that_only_wanders():
    data, test = point_data(episodes=0, wandering=30)
    (checkpoint,) = api.train(data, "recall", steps=STEPS, model_steps=400)

    def run(rule, **options):
        return api.evaluate(checkpoint, test, rule, train=data, **options).scored.mean()

    assert min(run("offline"), run("shifted")) > -12
    assert run("recall") > max(-5, run("recall", climb_period=0))


def test_gcc_cloned_owes_its_return_on_mostly_wandering_data_to_its_filter():
    data, test = point_data(tasks=100, episodes=2, wandering=8)
    brief = {"steps": STEPS, "encoder_lr": 5e-4}  # at the preset's rate, so short a run is erratic
    filtered, unfiltered = (
        api.evaluate(api.train(data, "gcc-cloned", elite=elite, **brief)[0], test).scored.mean()
        for elite in (0.2, 1)
    )
    assert filtered > -8 and unfiltered < filtered - 2


def test_the_controls_bracket_the_methods():
    assert mean_return(trained("oracle"), "oracle") > -5.5
    assert mean_return(trained("blind"), "blind") < -11


def test_the_ensemble_finds_its_own_data_more_familiar_than_wandering():
    data, _ = point_data()
    (checkpoint,) = api.train(data, "focal-ensemble", steps=100, model_steps=300)
    agent, firsts = checkpoint.agent, np.arange(data.task_count) * 10
    wandering = point_data(episodes=0, wandering=30)[0].episodes(3 * firsts)
    for measure in ("variance", "error"):
        own, other = (
            agent.uncertainty(episodes, agent.embeddings[0], measure).mean()
            for episodes in (data.episodes(firsts), wandering)
        )
        assert 2 * own < other


def test_borel_finds_the_task_when_the_data_explores():
    data, test = point_data(episodes=0, wandering=30)
    (checkpoint,) = api.train(data, "borel", vae_steps=1200, steps=1200)
    assert api.evaluate(checkpoint, test, "recurrent", episodes=2).scored.mean() > -10


def test_the_example_in_stock_pytorch_reaches_its_mark_offline_and_online():
    checkpoint, (_, test) = trained("lab.gru:Gru"), expert_data()
    swapped = replace(test, meta=replace(test.meta, tasks=test.meta.tasks[::-1]))
    assert min(mean_return(checkpoint, rule) for rule in ("offline", "gcc")) > -5.5
    assert api.evaluate(checkpoint, swapped, "offline").scored.mean() < -11

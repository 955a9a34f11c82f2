"""gcc-cloned: FOCAL's encoder, and cloning of the best episodes."""

import numpy as np
import pytest
import torch
from toys import array, forward, point_data, toy_learner


def test_the_policy_sees_all_of_each_tasks_elite_and_the_encoder_every_episode():
    data = point_data(tasks=5, episodes=3, wandering=7)[0]
    learner = toy_learner("gcc-cloned", data=data, elite=0.3, batch=500, context_size=500)
    episode = {tuple(action): row // 20 for row, action in enumerate(data.actions.tolist())}
    for batch, own in [(learner.next_context(0), range(10)), (learner.draw_batch(), (7, 8, 9))]:
        for task, actions in zip(learner.tasks[1].tolist(), batch.actions[1].tolist(), strict=True):
            seen = {episode[tuple(action)] for action in actions if max(map(abs, action)) < 1}
            assert seen == {10 * task + one for one in own}


def test_its_losses_are_focals_and_the_squared_error_of_the_actions():
    learner, focal = toy_learner("gcc-cloned"), toy_learner("focal", backbone="bc")
    context, batch = learner.next_context(0), learner.draw_batch()
    for one in (learner, focal):
        one.next_context, one.draw_batch = lambda step: context, lambda: batch
    z = array(learner.encoder(context))[1]
    actions = np.tanh(forward(learner.agent.policy.net, 1, array(batch.obs)[1], z=z)[..., :2])
    metrics = learner.update(0)
    expected = np.mean((actions - array(batch.actions)[1]) ** 2)
    assert metrics["policy_loss"][1].item() == pytest.approx(expected, rel=1e-5)
    assert torch.equal(metrics["metric_loss"], focal.update(0)["metric_loss"])

"""SAC for 100 Point-Robot tasks, against Stable-Baselines3 with the same networks and updates."""

import gymnasium
import pytest
from timing import seconds, tags

import omrl_core.envs.gym  # noqa: F401
from omrl_core import api
from omrl_core.collect.orders import collection

TASKS, TIMED_TASKS, HORIZON = 100, 3, 20
# Stable-Baselines3 updates the policy at every step. CORRO's collector draws batches of 256.
SIZES = {"fast": {"policy_period": 1}, "batch-256": {"policy_period": 1, "batch": 256}}


@pytest.mark.parametrize("size", SIZES)
def test_sac(benchmark, ratio, size):
    """Ours also rolls out the expert and medium datasets; the reference only trains."""
    from stable_baselines3 import SAC

    changes = {"tasks": TASKS, "task_seed": 100, "sac": SIZES[size]}
    data = benchmark.pedantic(api.collect, ["point-robot"], changes)
    assert data.task_count == TASKS and data.returns.mean() > -5

    own = collection(tags("point-robot"), {"sac": SIZES[size]})["collector"]["options"]
    warm_up, each = own["random_episodes"] * HORIZON, own["episodes_per_iteration"] * HORIZON

    def one_task(task):
        agent = SAC(
            "MlpPolicy",
            gymnasium.make("omrl/point-robot-v0", tasks=data.meta.tasks, task=task),
            learning_rate=own["lr"],
            buffer_size=10_000,
            learning_starts=warm_up,
            batch_size=own["batch"],
            tau=own["target_rate"],
            gamma=own["discount"],
            train_freq=each,
            gradient_steps=own["updates_per_iteration"],
            ent_coef=own["temperature"],
            policy_kwargs={"net_arch": [own["width"]] * own["depth"]},
            device="cpu",
        ).learn(warm_up + own["iterations"] * each)
        assert agent._n_updates == own["iterations"] * own["updates_per_iteration"]

    times = [seconds(lambda task=task: one_task(task)) for task in range(TIMED_TASKS)]
    ratio(TASKS * sorted(times)[1], "Stable-Baselines3, from the median of three tasks")

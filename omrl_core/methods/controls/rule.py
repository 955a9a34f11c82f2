"""The controls do not adapt."""

from torch import Tensor

from omrl_core.adapt.trial import Trial, uses
from omrl_core.methods.controls.agent import BlindAgent, OracleAgent


@uses("none")
def blind(agent: BlindAgent, trial: Trial) -> Tensor:
    return agent.uninformed(trial.tasks)


@uses("true task")
def oracle(agent: OracleAgent, trial: Trial) -> Tensor:
    return agent.informed(trial.true_tasks(agent.described))

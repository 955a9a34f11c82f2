"""SPC's agent: a context agent whose policy acts on latent states."""

from typing import Any

import numpy as np
from torch import Tensor

from omrl_core.agents.context import ContextAgent
from omrl_core.compute.streams import Streams
from omrl_core.methods.spc.networks import NormedMLP
from omrl_core.methods.spc.states import FORMS
from omrl_core.types import Actor, Spec


class SpcAgent(ContextAgent):
    def __init__(
        self, spec: Spec, rng: Streams, *, states: str, size: int, width: int, **context: Any
    ) -> None:
        form = FORMS[states](rng, size)
        super().__init__(spec, rng, state=form.size, **context)
        self.form, self.state_net = form, NormedMLP(rng, spec.obs, form.size, width, depth=1)

    def state(self, obs: Tensor) -> Tensor:
        """x = e(s)."""
        return self.form(self.state_net(obs))

    def actor(self, belief: Tensor, rng: np.random.Generator | None = None) -> Actor:
        return self.policy_actor(lambda obs, z: self.policy(self.state(obs), z), belief, rng)

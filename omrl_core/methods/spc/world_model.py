"""SPC's latent world model, and its loss over a few consecutive steps."""

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Windows
from omrl_core.compute.layers import mean
from omrl_core.compute.optim import frozen_copy
from omrl_core.compute.streams import Streams
from omrl_core.methods.spc.agent import SpcAgent
from omrl_core.methods.spc.networks import NormedMLP

RHO = 0.99  # each further step counts this much less


class WorldModel(nn.Module):
    def __init__(self, agent: SpcAgent, rng: Streams, width: int, depth: int) -> None:
        super().__init__()
        self.form, self.state_net = agent.form, agent.state_net
        self.target_net = frozen_copy(agent.state_net)
        inputs = self.form.size + agent.spec.act + agent.latent
        self.dynamics = NormedMLP(rng, inputs, self.form.predicted_size, width, depth)
        self.reward = NormedMLP(rng, inputs, 1, width, depth)

    def losses(self, windows: Windows, z: Tensor) -> tuple[Tensor, Tensor]:
        """The two terms of L_model: of the states, and of the rewards."""
        with torch.no_grad():
            targets = self.form(self.target_net(windows.next_obs))
        x = self.form(self.state_net(windows.obs[:, :, :, 0]))
        z = z[:, :, None].expand(*x.shape[:-1], -1)
        inputs, errors = [], []
        for actions, target in zip(windows.actions.unbind(3), targets.unbind(3), strict=True):
            inputs.append(torch.cat([x, actions, z], -1))
            x, error = self.form.advance(x, self.dynamics(inputs[-1]), target)
            errors.append(error)
        reward_errors = (self.reward(torch.stack(inputs, 3)).squeeze(-1) - windows.rewards).square()
        weights = windows.mask * RHO ** torch.arange(len(errors), device=z.device)
        return mean(weights * torch.stack(errors, 3)), mean(weights * reward_errors)

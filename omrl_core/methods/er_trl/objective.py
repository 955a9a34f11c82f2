"""ER-TRL's regulariser (Nakhaei et al., 2025): the entropy of a GAN's copy of the behaviour."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from omrl_core.agents.encoder import Encoder
from omrl_core.compute.batch import Batch
from omrl_core.compute.layers import MLP, mean
from omrl_core.compute.optim import Adam
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.sampler import Sampler
from omrl_core.objectives.base import Encoding, Objective
from omrl_core.resolve import Count, Positive, Several

JITTER = 1e-5  # added to each action's variance


class BehaviourEntropy(Objective):
    speedups = ALL_SPEEDUPS

    def __init__(
        self,
        data: Sampler,
        encoder: Encoder,
        *,
        batch: Several = 256,  # per task
        gan_steps: Count = 5,
        noise: Count = 20,  # the size of ε
        width: Count = 200,
        depth: Count = 3,
        discriminator_width: Count = 256,
        discriminator_depth: Count = 2,
        lr: Positive = 2e-4,
    ) -> None:
        super().__init__(data, encoder)
        self.data, self.batch, self.gan_steps, self.noise = data, batch, gan_steps, noise
        rng, obs, act, latent = data.rng, data.spec.obs, data.spec.act, encoder.latent
        self.generator = MLP(rng, obs + noise, act, width, depth, latent)
        self.discriminator = MLP(
            rng, obs + act, 1, discriminator_width, discriminator_depth, latent
        )
        self.generator_optimiser = Adam(self.generator.parameters(), lr)
        self.discriminator_optimiser = Adam(self.discriminator.parameters(), lr)

    def generate(self, obs: Tensor, z: Tensor) -> Tensor:
        """G(s, z, ε), with a new ε."""
        noise = self.data.rng.normal(*obs.shape[1:-1], self.noise)
        return self.generator(torch.cat([obs, noise], -1), z).tanh()

    def logit(self, obs: Tensor, actions: Tensor, z: Tensor) -> Tensor:
        """D is its sigmoid, so −log D is softplus(−logit) and −log(1 − D) is softplus(logit)."""
        return self.discriminator(torch.cat([obs, actions], -1), z)

    def discriminator_loss(self, batch: Batch, fake: Tensor, z: Tensor) -> Tensor:
        real = softplus(-self.logit(batch.obs, batch.actions, z))
        return mean(real + softplus(self.logit(batch.obs, fake, z)))

    def generator_loss(self, batch: Batch, fake: Tensor, z: Tensor) -> Tensor:
        return mean(softplus(-self.logit(batch.obs, fake, z)))

    def loss(self, encoding: Encoding) -> Tensor:
        batch = self.data.context(self.data.anywhere(encoding.tasks, self.batch))
        z = encoding.z.detach()
        for _ in range(self.gan_steps):
            fake = self.generate(batch.obs, z)
            self.discriminator_optimiser.minimise(self.discriminator_loss(batch, fake.detach(), z))
            self.generator_optimiser.minimise(self.generator_loss(batch, fake, z))
        return -mean(entropy(self.generate(batch.obs, encoding.z)))


def entropy(actions: Tensor) -> Tensor:
    """[P, T]: ½ log det Σ of actions [P, T, N, A], a Gaussian's entropy less a constant."""
    *_, count, size = actions.shape
    centred = actions - actions.mean(2, keepdim=True)
    rest = centred.mT @ centred / (count - 1) + JITTER * torch.eye(size, device=actions.device)
    # The determinant is the product of the pivots. Eliminating by hand needs no solver, which a
    # CUDA graph may refuse, and lets the bound on each pivot undo rounding in a singular Σ.
    pivots = []
    for _ in range(size):
        pivots.append(rest[..., :1, :1].clamp(min=JITTER))
        rest = rest[..., 1:, 1:] - rest[..., 1:, :1] * rest[..., :1, 1:] / pivots[-1]
    return torch.cat(pivots, -1).log().sum((-2, -1)) / 2

"""The work of a paper-sized FOCAL update as one would first write it: eager, float32, one seed.

It is a reference for time only. Its inputs are noise, and it learns nothing.
"""

import torch
from torch import nn
from torch.nn.functional import mse_loss, softplus

TASKS, LATENT = 16, 20


def network(inputs, outputs, width=256):
    hidden = [(nn.Linear(size, width), nn.ReLU()) for size in (inputs, width, width)]
    return nn.Sequential(*(part for pair in hidden for part in pair), nn.Linear(width, outputs))


class Group:
    def __init__(self, *networks):
        self.weights = list(nn.ModuleList(networks).parameters())
        self.adam = torch.optim.Adam(self.weights, 3e-4, fused=True)

    def minimise(self, loss):
        self.adam.zero_grad()
        loss.mean().backward(inputs=self.weights)
        self.adam.step()


class PlainFocal:
    def __init__(self, spec, context_size, dual_steps, rows):
        self.rows, self.device = rows, torch.get_default_device()
        self.spec, self.context_size, self.dual_steps = spec, context_size, dual_steps
        seen = spec.obs + LATENT
        self.encoder = network(spec.obs + spec.act + 1, LATENT, 200)
        self.actor = network(seen, 2 * spec.act)
        self.twins = [network(seen + spec.act, 1) for _ in range(2)]
        self.v, self.v_target, self.dual = (network(n, 1) for n in (seen, seen, seen + spec.act))
        self.learning = Group(self.encoder, self.v, *self.twins)
        self.acting, self.judging = Group(self.actor), Group(self.dual)

    @staticmethod
    def like(recipe, spec):
        brac = recipe["options"]["backbone"]["options"]
        dual_steps = brac["dual_steps"] * (brac["divergence"] == "dual")
        return PlainFocal(
            spec, recipe["options"]["context_size"], dual_steps, recipe["options"]["batch"]
        )

    def observe(self, z):
        obs = torch.randn(TASKS, self.rows, self.spec.obs, device=self.device)
        return torch.cat([obs, z.detach()[:, None].expand(-1, self.rows, -1)], -1).flatten(0, 1)

    def act(self, x):
        centre, log_std = self.actor(x).chunk(2, -1)
        noise, log_std = torch.randn_like(centre), log_std.clamp(-20, 0)
        a = torch.tanh(centre + log_std.exp() * noise)
        return a, (noise.square() / 2 + log_std + torch.log(1.000001 - a * a)).sum(-1, True)

    def update(self):
        transitions = torch.randn(
            TASKS, self.context_size, self.spec.obs + self.spec.act + 1, device=self.device
        )
        z = self.encoder(transitions).tanh().mean(1)
        x, data = self.observe(z), torch.rand(TASKS * self.rows, self.spec.act, device=self.device)
        a, entropy = self.act(x)
        if self.dual_steps:
            self.fit_dual(x, a.detach(), data)
        for _ in range(self.dual_steps - 1):
            with torch.no_grad():
                own = self.act(other := self.observe(z))[0]
            self.fit_dual(other, own, data)

        chosen, logged = torch.cat([x, a], -1), torch.cat([x, data], -1)
        value = torch.minimum(*(q(chosen) for q in self.twins)) + entropy
        self.acting.minimise(
            softplus(self.dual(chosen)).log() - value if self.dual_steps else -value
        )
        with torch.no_grad():
            target = self.v_target(self.observe(z))
        apart = (z[None] - z[:, None]).square().mean(-1)
        loss = (apart + 0.1).reciprocal().triu(1).mean() + mse_loss(self.v(x), value.detach())
        self.learning.minimise(loss + sum(mse_loss(q(logged), target) for q in self.twins))

    def fit_dual(self, x, own, data):
        def judged(a):
            return self.dual(torch.cat([x, a], -1))

        bound = (judged(own.lerp(data, 0.5)).abs() - 1).relu().square()
        self.judging.minimise(softplus(judged(data)) - softplus(judged(own)).log() + 5 * bound)

"""The decision transformer of Prompt-DT and Meta-DT: GPT-2 on (return-to-go, state, action)."""

import torch
from torch import Tensor, nn

from omrl_core.compute.batch import Windows
from omrl_core.types import Spec

GPT2_STD = 0.02  # of the blocks' first weights


class Tokens(nn.Module):
    """Three tokens per step: a linear map of each part, plus an embedding of the timestep."""

    def __init__(self, spec: Spec, state: int, width: int, timestep_std: float) -> None:
        super().__init__()
        self.return_to_go = nn.Linear(1, width)
        self.state = nn.Linear(state, width)
        self.action = nn.Linear(spec.act, width)
        self.timestep = nn.Embedding(spec.horizon, width)
        nn.init.normal_(self.timestep.weight, std=timestep_std)

    def forward(self, steps: Windows, return_scale: float) -> Tensor:
        """[B, 3L, width] from steps [B, L]."""
        parts = (
            self.return_to_go(steps.returns_to_go[..., None] / return_scale),
            self.state(steps.obs),
            self.action(steps.actions),
        )
        return (torch.stack(parts, 2) + self.timestep(steps.timesteps)[:, :, None]).flatten(1, 2)


class Block(nn.Module):
    """GPT-2's: attention, then a feed-forward layer, each after a LayerNorm and added to x."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.attention_norm, self.forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        for layer in (self.query_key_value, self.mix, self.widen, self.narrow):
            nn.init.normal_(layer.weight, std=GPT2_STD)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor, visible: Tensor) -> Tensor:
        """Token i of x [B, N, width] attends to token j where `visible` [B, i, j]."""
        projected = self.query_key_value(self.attention_norm(x))
        query, key, value = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, visible[:, None], self.dropout.p * self.training
        )
        x = x + self.dropout(self.mix(attended.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.narrow(self.widen(self.forward_norm(x)).relu()))


class DecisionTransformer(nn.Module):
    """`state` is the size of the states after the prompt. The prompt's are observations."""

    def __init__(
        self,
        spec: Spec,
        state: int,
        *,
        width: int,
        depth: int,
        heads: int,
        dropout: float,
        timestep_std: float,
        return_scale: float,
    ) -> None:
        super().__init__()
        self.return_scale = return_scale
        self.tokens = Tokens(spec, state, width, timestep_std)
        self.prompt_tokens = Tokens(spec, spec.obs, width, timestep_std)
        self.token_norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.blocks = nn.ModuleList(Block(width, heads, dropout) for _ in range(depth))
        self.final_norm, self.action = nn.LayerNorm(width), nn.Linear(width, spec.act)

    def forward(self, prompt: Windows | None, steps: Windows) -> Tensor:
        """The action [B, K, A] at each of the steps [B, K], after a prompt [B, k]."""
        x, real = self.token_norm(self.tokens(steps, self.return_scale)), steps.mask
        if prompt is not None:  # its tokens skip the LayerNorm, as in the authors' code
            x = torch.cat([self.prompt_tokens(prompt, self.return_scale), x], 1)
            real = torch.cat([prompt.mask, real], 1)

        # A token sees the real ones before it, and itself, so that no softmax is empty.
        place = torch.arange(x.shape[1], device=x.device)
        visible = (place < place[:, None]) & real[:, None, place // 3] | (place == place[:, None])
        x = self.dropout(x)
        for block in self.blocks:
            x = block(x, visible)
        at_states = x[:, 1::3][:, -steps.mask.shape[1] :]
        return self.action(self.final_norm(at_states)).tanh()

"""Small networks in NumPy, with their gradients written out.

At the generalist's sizes, torch spends more time around its matrix products than in them.
"""

import copy
import math
from itertools import pairwise

import numpy as np

from omrl_core.collect.behaviour import LAYERS
from omrl_core.types import Array


class Net:
    """`heads` ReLU networks, from inputs [N, I] to [heads, N, O]. `norm` adds LayerNorm."""

    def __init__(
        self, rng: np.random.Generator, sizes: tuple[int, int, int], heads: int, norm: bool
    ) -> None:
        inputs, width, outputs = sizes
        self.norm, self.mean = norm, np.full((width, 1), 1 / width, np.float32)
        layers = list(pairwise([inputs, *[width] * (LAYERS - 1), outputs]))
        self.shapes = [(heads, rows, m) for n, m in layers for rows in (n, 1)]
        bounds = np.repeat([*(n**-0.5 for n, _ in layers[:-1]), 3e-3], 2)
        drawn = (rng.uniform(-b, b, math.prod(s)) for b, s in zip(bounds, self.shapes, strict=True))
        self._hold(np.concatenate(list(drawn), dtype=np.float32))

    def _hold(self, vector: Array) -> None:
        """Each layer's weight and bias is a view of `vector`, and its gradient one of `grad`."""
        self.vector, self.grad = vector, np.zeros_like(vector)
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])[:-1]
        self.parts, self._grads = (
            [part.reshape(s) for part, s in zip(np.split(flat, ends), self.shapes, strict=True)]
            for flat in (self.vector, self.grad)
        )

    def copy(self) -> "Net":
        twin = copy.copy(self)
        twin._hold(self.vector.copy())
        return twin

    def __call__(self, x: Array, heads: slice = slice(None)) -> Array:
        self._heads, self._inputs, self._normed = heads, [], []
        for i in range(LAYERS):
            self._inputs.append(x)
            x = x @ self.parts[2 * i][heads]
            x += self.parts[2 * i + 1][heads]
            if i == LAYERS - 1:
                break
            if self.norm:
                x -= x @ self.mean
                scale = (np.vecdot(x, x)[..., None] / len(self.mean) + 1e-5) ** -0.5
                x *= scale
                self._normed.append((x, scale))
            x = x * (x > 0)
        return x

    def backward(self, slope: Array, weights: bool = True) -> Array:
        """From a loss's gradient at the last call's output, fill `grad`.

        Without `weights`, give the gradient at that call's input instead.
        """
        for i in reversed(range(LAYERS)):
            x, weight = self._inputs[i], self.parts[2 * i][self._heads]
            if weights:
                np.matmul(x.mT, slope, out=self._grads[2 * i])
                np.matmul(np.ones((1, slope.shape[1]), "f"), slope, out=self._grads[2 * i + 1])
                if not i:
                    return self.grad
            slope = slope * weight.mT if slope.shape[-1] == 1 else slope @ weight.mT
            if i:
                slope *= x > 0
            if i and self.norm:
                normed, scale = self._normed[i - 1]
                along = np.vecdot(slope, normed)[..., None] / len(self.mean)
                slope -= slope @ self.mean
                slope -= normed * along
                slope *= scale
        return slope


class Adam:
    def __init__(self, vector: Array) -> None:
        self.vector, self.moments = vector, np.zeros((2, len(vector)), np.float32)

    def step(self, grad: Array, lr: float, count: int) -> None:
        """The `count`-th step, from 1."""
        mean, square = self.moments
        mean += 0.1 * (grad - mean)
        square += 0.001 * (grad * grad - square)
        unbiased = math.sqrt(1 - 0.999**count)
        self.vector -= lr * unbiased / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8 * unbiased)
        if count % 100 == 0:  # a dead unit's would decay into denormals, which are slow
            self.moments[np.abs(self.moments) < 1e-30] = 0

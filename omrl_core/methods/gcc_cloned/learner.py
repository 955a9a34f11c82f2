"""The context learner, with a policy that sees only each task's best episodes."""

from typing import Any

from omrl_core.compute.batch import Batch
from omrl_core.compute.speedups import ALL_SPEEDUPS
from omrl_core.data.elite import Elite
from omrl_core.data.sampler import Sampler
from omrl_core.learners.context import ContextLearner
from omrl_core.resolve import Fraction


class EliteLearner(ContextLearner):
    speedups = ALL_SPEEDUPS

    def __init__(self, data: Sampler, *, elite: Fraction = 0.1, **context: Any) -> None:
        super().__init__(data, **context)
        self.elite = Elite(data, elite)

    def draw_batch(self) -> Batch:
        return self.data.batch(self.elite.rows(self.tasks, self.batch))

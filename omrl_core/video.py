"""A video of one test task's adaptation, made by replaying its episodes."""

from collections.abc import Iterator
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw

from omrl_core.adapt.trial import Outcome
from omrl_core.envs.base import BatchEnv
from omrl_core.files import staged
from omrl_core.types import Array

FRAMES_PER_SECOND = 20


def frames(env: BatchEnv, outcome: Outcome, row: int, every: int) -> Iterator[Array]:
    """Every `every`-th step of the task in `row`. `env` runs that task alone."""
    for number, run in enumerate(outcome.rollouts, 1):
        episode = run.episodes[row]
        title = f"episode {number} of {len(outcome.rollouts)}"
        title += " (scored)" * (number == len(outcome.rollouts))
        env.reset(run.seeds[row : row + 1])
        for step, total in enumerate(np.cumsum(episode.rewards[: episode.lengths]), 1):
            env.step(episode.actions[None, step - 1])
            if step % every == 0 or step == episode.lengths:
                picture = Image.fromarray(env.render(0))
                caption, pen = f"{title}\nreturn {total:,.0f}", ImageDraw.Draw(picture)
                pen.text((10, 8), caption, font_size=18, stroke_width=2, stroke_fill="black")
                yield np.asarray(picture)


def write(pictures: Iterator[Array], path: Path) -> None:
    """As H.264 in an MP4 file."""
    with staged(path) as draft, imageio.get_writer(draft, fps=FRAMES_PER_SECOND) as video:
        for picture in pictures:
            video.append_data(picture)

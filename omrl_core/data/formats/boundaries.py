"""Where episodes end in a table of steps, and whether they terminated there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from omrl_core.data.formats.options import Options
from omrl_core.data.formats.rows import Log, Task, follows, jumps
from omrl_core.errors import OmrlError
from omrl_core.types import Array


class Cut:
    """A task's rows, divided wherever its flags, layout or next observations show an end."""

    def __init__(self, task: Task, options: Options) -> None:
        rows = task.rows
        if options.terminals == "ignore":
            rows = replace(rows, terminals=None)
        if options.ignore_timeouts:
            rows = replace(rows, timeouts=None)
        self.task, self.rows = task, rows
        none = np.zeros_like(rows.ends)
        self.timeouts = none if rows.timeouts is None else rows.timeouts
        self.terminals = (none if rows.terminals is None else rows.terminals).copy()
        # The next row does not start from this row's next observation.
        self.breaks = none.copy()
        if rows.next_obs is not None:
            self.breaks[:-1] = ~follows(rows.next_obs[:-1], rows.obs[1:])
        resets = rows.ends | self.timeouts | self.breaks
        self.ends = resets | self.terminals
        # Terminal flags that only repeat the one before, in a trajectory that went on.
        self.echoes = self.terminals & np.append(False, (self.terminals & ~resets)[:-1])

    @property
    def steps(self) -> Array:
        """[N]: each row's number within its episode, from 1."""
        lengths = np.diff(np.flatnonzero(self.ends), prepend=-1)
        return np.arange(len(self.ends)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1

    @property
    def blind(self) -> bool:
        """Whether a reset with no flag would leave no mark."""
        shifted = self.task.may_be_shifted and not self.breaks.any()
        return not self.task.episodic and (self.rows.next_obs is None or shifted)

    @property
    def open_ends(self) -> Array:
        """[N]: episodes' last rows whose true next observation the files lack."""
        rows = self.rows
        if rows.next_obs is None:
            return self.ends
        # An end that leads to the following row shows that row's reset, not its own outcome.
        resets = self.ends & ~self.breaks
        resets[-1] = follows(rows.next_obs[-1:], rows.obs[:1])[0]
        if resets[:-1].any():
            resets |= rows.ends
        return resets & self.task.may_be_shifted


def divide(
    tasks: Sequence[Task], options: Options, horizon: int | None, log: Log
) -> tuple[list[Cut], int]:
    """Each task's episodes, and the time limit of their recording. `horizon` is the family's."""
    cuts = [Cut(task, options) for task in tasks]
    limit = options.horizon or _hidden_limit([cut for cut in cuts if cut.blind], log)
    if horizon:
        _check_fit(cuts, limit, horizon, options)
    if limit := limit or horizon:
        for cut in cuts:
            unmarked = (cut.steps % limit == 0) & ~cut.ends
            log.counts[f"Episodes ended at {limit} steps with no flag: {{}}"] += int(unmarked.sum())
            cut.ends |= unmarked
    else:
        _check_ends_known(cuts, log)
    longest = max(int(cut.steps.max()) for cut in cuts)
    # A recording may have had a shorter limit than its family.
    recorded = options.horizon or longest
    _settle_terminals(cuts, recorded, recorded == limit, options, log)
    return cuts, limit or longest


def _hidden_limit(cuts: Sequence[Cut], log: Log) -> int | None:
    """A period at which observations always jump, as they do at a reset.

    A needless cut costs one row and a missed one makes a false transition, so evidence is enough.
    """
    sizes, positions = [], []
    for cut in cuts:
        if len(inner := np.flatnonzero(~cut.ends)):
            sizes.append(jumps(cut.rows.obs[inner], cut.rows.obs[inner + 1]))
            positions.append(cut.steps[inner])
    if not sizes:
        return None
    size, step = np.concatenate(sizes), np.concatenate(positions)
    suspects = step[np.argsort(size)[-5:]]
    divisors = (2 + np.flatnonzero(s % np.arange(2, s + 1) == 0) for s in suspects)
    for period in np.unique(np.concatenate(list(divisors))):
        resets, others = size[step % period == 0], size[step % period != 0]
        usual = 2 * np.quantile(others, 0.99) if len(resets) > 1 else 3 * others.max()
        if len(others) >= 5 and resets.min() > usual:
            log.note(
                f"Observations jump every {period} steps, which was taken for an unmarked time "
                "limit. --horizon overrides this."
            )
            return int(period)
    return None


def _check_fit(cuts: Sequence[Cut], limit: int | None, horizon: int, options: Options) -> None:
    for cut in cuts:
        shown = not cut.blind or cut.timeouts.any()
        length = limit or (int(np.median(cut.steps[cut.ends])) if shown else 0)
        if length > horizon:
            raise OmrlError(
                f"{cut.task.places['obs']}: its episodes have {length} steps, and those of "
                f"{options.family} at most {horizon}. Name another --family or none, or pass "
                f"--horizon {horizon} if a new episode does start every {horizon} rows."
            )


def _check_ends_known(cuts: Sequence[Cut], log: Log) -> None:
    for cut in cuts:
        if cut.task.episodic or cut.rows.next_obs is not None or cut.rows.timeouts is not None:
            continue
        if not cut.terminals.any():
            raise OmrlError(
                f"{cut.task.places['obs']}: nothing shows where its episodes end, for there are "
                "no timeouts, no terminals and no next observations. Give the episode length "
                f"with --horizon ({len(cut.ends)} if this is one episode)."
            )
        log.note(
            "Only terminals show where episodes end. If a time limit ended some without a flag, "
            "import again with --horizon."
        )


def _settle_terminals(
    cuts: Sequence[Cut], limit: int, certain: bool, options: Options, log: Log
) -> None:
    """Clear the terminal flags that stand for a time limit, through which learners bootstrap."""
    full = [(cut, cut.ends & (cut.steps == limit)) for cut in cuts]
    flagged = sum(int((at & cut.terminals).sum()) for cut, at in full)
    # Files keep the two apart if they ever reach the limit without a terminal flag. An unflagged
    # last row proves nothing, since a recording can stop anywhere.
    apart = any(
        (at & ~cut.terminals)[:-1].any() or (cut.timeouts & ~cut.terminals).any()
        for cut, at in full
    )
    for cut, at in full:
        if options.terminals == "time-limit":
            mistaken = cut.terminals
        elif options.terminals != "auto" or apart:
            continue
        elif cut.rows.timeouts is not None:
            mistaken = cut.terminals & cut.timeouts
        else:
            mistaken = cut.terminals & at & (certain or flagged > 1)
        remark = "Terminal flags read as time limits: {} (--terminals real keeps them)"
        log.counts[remark] += int((mistaken & ~cut.echoes).sum())
        cut.terminals, cut.timeouts = cut.terminals & ~mistaken, cut.timeouts | mistaken

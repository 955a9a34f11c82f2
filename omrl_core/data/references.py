"""Whether a dataset's reference returns can scale a score."""

from omrl_core import names
from omrl_core.data.dataset import Dataset, Meta
from omrl_core.data.header import Header
from omrl_core.data.scoring import references

MOST_MISSING = 0.01  # of the steps that an expert's episodes would have had


def usable(dataset: Dataset) -> bool:
    """Whether results on this dataset get a score."""
    return fault(dataset.meta, cut_short(dataset)) is None


def fault(meta: Meta, cut: bool) -> str | None:
    """Why they get none, given the answer of `cut_short`."""
    if not meta.expert_returns:
        return "there is no expert reference"
    if cut:
        return "the expert reference comes from episodes that stop before the horizon"
    if references(meta.expert_returns, meta.random_returns) is None:
        return "the expert is not clearly better than random actions"
    return None


def cut_short(dataset: Dataset) -> bool:
    """Whether the expert reference is the return of episodes that stop before evaluation does.

    Only an import that does not say where its reference came from can have one: that is the mean
    of all its episodes, however short.
    """
    meta, lengths = dataset.meta, dataset.lengths
    if not _averages_everything(meta, dataset.task_returns.tolist()):
        return False
    # No other built-in family of those imports ends episodes, and a limit ends many at one length.
    may_end = meta.environment == "walker-param" or meta.environment not in names.BUILT_IN["family"]
    longest = lengths == lengths.max()
    ended = dataset.terminated & may_end & ~(longest & (longest.mean() > 0.5))
    return bool((meta.horizon - lengths)[~ended].sum() > MOST_MISSING * meta.horizon * len(lengths))


def may_be_cut_short(header: Header) -> bool:
    """If not, `cut_short` is false, and the arrays need not be read."""
    short = header.steps < header.episodes * header.spec.horizon
    return short and _averages_everything(header.meta, header.returns)


def _averages_everything(meta: Meta, returns: list[float]) -> bool:
    made = meta.provenance
    unstated = made.get("collector") == "imported" and "expert_reference" not in made
    return unstated and meta.expert_returns == returns

"""How online rules divide their budget."""

from omrl_core.errors import OmrlError


def initial_stage(budget: int, initial: int | None, episodes_each: int = 1) -> int:
    """The number of hypotheses tried before the first inference; by default, half the episodes.

    `budget` leaves out the scored episode.
    """
    most = budget // episodes_each
    count = initial or max(1, (budget + 1) // 2 // episodes_each)
    if count > most:
        nearest = f"The nearest valid value is {most}; or raise" if most else "Raise"
        raise OmrlError(
            f"initial: {count} hypotheses of {episodes_each} episode(s) each do not fit in the "
            f"{budget} episodes before the scored one. {nearest} evaluate.episodes."
        )
    return count

"""The 50 Meta-World families, by what the first observation tells of the goal."""

_BY_GOAL = {
    "hidden": """
        assembly basketball box-close coffee-pull coffee-push hand-insert peg-insert-side
        pick-out-of-hole pick-place pick-place-wall plate-slide plate-slide-back
        plate-slide-back-side plate-slide-side push push-back push-wall reach reach-wall
        shelf-place soccer stick-pull stick-push
    """,
    # The object's position gives the goal away.
    "visible": """
        button-press button-press-topdown button-press-topdown-wall button-press-wall
        coffee-button dial-turn disassemble door-close door-lock door-open door-unlock
        drawer-close drawer-open faucet-close faucet-open handle-press handle-press-side
        handle-pull handle-pull-side lever-pull peg-unplug-side sweep window-close window-open
    """,
    "constant": "bin-picking hammer sweep-into",
}

BY_GOAL = {goal: names.split() for goal, names in _BY_GOAL.items()}
GOALS = dict(sorted((name, goal) for goal, names in BY_GOAL.items() for name in names))

# ML10 and ML45 train on some families and test on five others.
UNSEEN = {
    "ml10": "door-close drawer-open lever-pull shelf-place sweep-into".split(),  # noqa: SIM905
    "ml45": "bin-picking box-close door-lock door-unlock hand-insert".split(),  # noqa: SIM905
}
_ML10 = """
    basketball button-press-topdown door-open drawer-close peg-insert-side pick-place push reach
    sweep window-open
"""
# Each one's families, the training ones first.
POOLS = {
    "ml10": [*_ML10.split(), *UNSEEN["ml10"]],
    "ml45": [*(name for name in GOALS if name not in UNSEEN["ml45"]), *UNSEEN["ml45"]],
}
LONGEST_TASK = 6


def numbered(pool: str, family: str, vector: list[float]) -> list[float]:
    """A task of a pool as one vector: its family's place there, then its own vector, padded."""
    return [float(POOLS[pool].index(family)), *vector, *[0.0] * (LONGEST_TASK - len(vector))]

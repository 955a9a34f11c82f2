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

"""One folder per method, with all that only this method needs.

    __init__.py    its source and equations, and where each is computed
    presets.yaml   the short names of its components, and its `fast` and `paper` settings
    learner.py, agent.py, objective.py, rule.py    those of them that it has

A folder is found by its presets.yaml. No code lists the methods, so adding one reruns no other.
"""

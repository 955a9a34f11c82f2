"""The controls, which train the context learner's backbone and infer nothing.

`blind` is π(a | s): what a method scores by ignoring the task. `oracle` is π(a | s, z) with the
task's true parameters as z: what it would score if inference were free.
"""

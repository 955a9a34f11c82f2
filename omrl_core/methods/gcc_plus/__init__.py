"""gcc-plus, this project's own method. It assumes that a task is a place where reward is highest.

1. A training task's goal g is the mean state after its best-rewarded steps (agent.py).
2. Ridge regression finds what the first state gives away, and z = g − s₀W is the rest (learner.py).
3. A policy π(a | s, g − s) clones the data.
4. In a new task (rule.py), two steps with rᵢ > rⱼ say that the goal is nearer to sᵢ. With d the
   distance of goal_space.py, a hypothesis z is weighed by
       exp(confidence · mean over such pairs of sigmoid((d(sⱼ, z) − d(sᵢ, z)) / NEARER_BY)).
   Each episode tries the z with most untried weight around it, and the best try is scored.
"""

"""GENTLE: Zhou, Gao, Zhang and Yu (2024), "Generalizable Task Representation Learning for Offline
Meta-Reinforcement Learning with Data Limitations".

A transition's outcome y is r, or (r, s′ − s) if the encoder reads s′.

1. Each training task gets an ensemble of models (s, a) → y, fitted to its data (ensemble.py).
2. Every `relabel_period` steps, each task's synthetic transitions are made anew (learner.py). They
   take states from its data and from `donors` other tasks', the actions that the policy of the
   state's task chooses, and the mean y of its own ensemble.
3. A context is mostly synthetic. On it, the encoder and a decoder minimise (objective.py)
       L = 10 mean (ŷ(s, a, z) − y)²,   z = mean over the context of tanh f(s, a, y).
4. TD3+BC (backbones/td3bc.py) trains π(a | s, z) on real transitions, with z detached.
"""

"""UNICORN: Li et al. (2024), "Towards an Information Theoretic Framework of Context-Based Offline
Meta-Reinforcement Learning". This is its self-supervised form.

The context learner (learners/context.py), with Gaussian decoders (objective.py) and FOCAL's loss:

    L = −log p(s′ − s | s, a, z) − log p(r | s, a, z) + weight · L_metric.
"""

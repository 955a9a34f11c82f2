"""ER-TRL: Nakhaei, Scannell and Pajarinen (2025), "Entropy Regularized Task Representation Learning
for Offline Meta-Reinforcement Learning".

The context learner (learners/context.py). So that z says little about the behaviour policy, the
encoder keeps that policy's entropy given z high (objective.py):

1. A GAN imitates the behaviour, with z detached. With ã = G(s, z, ε):
       L_D = −log D(a, s, z) − log(1 − D(ã, s, z)),   L_G = −log D(ã, s, z).
2. With Σᵢ the covariance of task i's generated actions, the encoder minimises, through G:
       L = 10 L_metric − λ meanᵢ ½ log det Σᵢ.
3. BRAC (backbones/brac.py) trains π(a | s, z) with z detached, as in FOCAL.
"""

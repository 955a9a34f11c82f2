"""FOCAL: Li, Yang and Luo (2021), "FOCAL: Efficient Fully-Offline Meta-Reinforcement Learning via
Distance Metric Learning and Behavior Regularization".

Each update draws tasks, and for each a context c and a batch of transitions.

1. A deterministic encoder (agents/encoder.py) gives z = mean over c of tanh f(s, a, r).
2. With Dᵢⱼ = mean (zᵢ − zⱼ)², the encoder minimises the distance metric loss (objective.py):
       L = mean over different tasks of 1 / (Dᵢⱼ + 0.1) + mean over equal tasks of √(Dᵢⱼ + 0.001).
3. BRAC (backbones/brac.py) trains π(a | s, z) with z detached. With δ its estimate of KL(π ‖ π_β):
       Q → r + γ V̄(s′),   V → min Q − log π,   L_π = log π − min Q + α δ.

learners/context.py runs these steps. At test time z comes from the task's dataset
(adapt/offline.py), or from all the episodes so far (rule.py).
"""

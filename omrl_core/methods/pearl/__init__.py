"""Offline PEARL: the encoder of Rakelly et al. (2019), "Efficient Off-Policy Meta-Reinforcement
Learning via Probabilistic Context Variables", in the deterministic form of ER-TRL's baseline.

1. The encoder (agents/encoder.py) gives z = mean over the context of tanh f(s, a, r).
2. It has no objective of its own, and descends the critics' loss with them (learner.py):
       L_Q = Σₖ (Qₖ(s, a, z) − r − γ V̄(s′, sg z))².
3. The rest of BRAC (backbones/brac.py) trains with z detached, as in FOCAL.
"""

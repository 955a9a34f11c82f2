"""CORRO: Yuan and Lu (2022), "Robust Task Representations for Offline Meta-Reinforcement Learning
via Contrastive Learning".

1. A conditional VAE learns p(s′, r | s, a) over all training tasks (objective.py).
2. The encoder minimises InfoNCE on unit embeddings of an anchor e, a positive e⁺ of its task, and
   negatives e⁻ that keep the anchor's (s, a) and take their (s′, r) from the VAE:
       L = −log [exp(e·e⁺ / τ) / (exp(e·e⁺ / τ) + Σ exp(e·e⁻ / τ))].
3. The encoder is frozen, and the policy trains (learners/context.py). The critic's loss trains the
   attention that pools the embeddings (agents/encoder.py).
"""

"""RETRO: Zhang et al. (2024). CITATION.cff has the paper.

The encoder minimises the cross-entropy of a classifier that tells the training task i from z
(objective.py; section 4.3):

    L = −log softmax(h(z))ᵢ.

That alone is the learner `classifier`. Each update of the encoder shifts the representation that
the policy learns on, so RETRO updates it only on every `encoder_period`-th step. Its Algorithm 1 is
learners/context.py, where the period applies to any objective.
"""

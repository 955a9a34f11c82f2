"""CSRO: Gao et al. (2023), "Context Shift Reduction for Offline Meta-Reinforcement Learning".

The context learner (learners/context.py). Beside FOCAL's loss, the encoder minimises CLUB's bound
on the mutual information between a transition's embedding e and its (s, a) (objective.py):

    L_club = meanᵢ [log q(eᵢ | sᵢ, aᵢ) − meanⱼ log q(eⱼ | sᵢ, aᵢ)],

where a network of its own fits the Gaussian q. Online, it first explores at random (rule.py).
"""

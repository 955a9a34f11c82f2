"""MACAW: Mitchell et al. (2021), "Offline Meta-Reinforcement Learning with Advantage Weighting".

MAML on advantage-weighted regression. With G the return-to-go and A = G − V(s), the inner step
(agent.py) on one batch of a task is

    φ′ = φ − η ∇ (V_φ(s) − G)²,
    θ′ = θ − η ∇ [−exp(A_φ′) log π_θ(a | s) + λ (A_θ(s, a) − A_φ′)²],

where A_θ is the policy's advantage head, and η and λ are learned. The outer step (learner.py)
minimises the value loss of φ′ and the weighted regression loss of θ′ on another batch, through the
inner step. Every layer is a weight transform, W = uA + c. rule.py is its online variant.
"""

"""BOReL: Dorfman, Shenfeld and Tamar (2021), "Offline Meta Reinforcement Learning: Identifiability
Challenges and Effective Data Collection Strategies".

1. A GRU (agent.py) turns the history up to t into a belief qₜ = N(μₜ, σₜ²). As in VariBAD, a VAE
   (learner.py) decodes the trajectory's rewards, past and future, from z ~ qₜ:
       L = (r̂(s′, z) − r)² + kl_weight · KL(qₜ ‖ qₜ₋₁).
2. Every state of the data is relabelled as the hyper-state (s, μ, log σ²).
3. SAC (backbones/sac.py) trains offline on hyper-states.

At test time the belief updates at every step, and persists across episodes (rule.py).
"""

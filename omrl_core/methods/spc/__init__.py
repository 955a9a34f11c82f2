"""SPC: Nakhaei, Scannell, Luck and Pajarinen (2026), "Contextual Latent World Models for Offline
Meta Reinforcement Learning".

The context encoder gives z = mean over the context of tanh f(s, a, r). A state encoder e, which
does not see z, gives the latent state x (states.py). On every second step (learner.py):

1. The world model (world_model.py) starts at x₀ = e(s₀) and follows H logged actions, given z. With
   ℓₜ the error of its next state against ē(sₜ₊₁), where ē is a moving average of e:
       L_model = (1/H) Σₜ ρᵗ [ℓₜ + (r̂(xₜ, aₜ, z) − rₜ)²].
2. Each training task keeps a running mean mᵢ of its z. With cᵢ its z if it was drawn, or else mᵢ,
   and kᵢⱼ = exp(−‖mᵢ − cⱼ‖ / radius) (objective.py):
       L_contrast = −meanᵢ log [kᵢᵢ / (kᵢᵢ + Σⱼ kᵢⱼ)].
3. The world model and e descend L_model, and the context encoder L_model + L_contrast.

On every step IQL (backbones/iql.py) trains π(a | x, z), with x and z detached.
"""

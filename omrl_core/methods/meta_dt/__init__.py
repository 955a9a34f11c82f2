"""Meta-DT: Wang et al. (2024), "Meta-DT: Offline Meta-RL as Conditional Sequence Modeling with
World Model Disentanglement".

1. A world model (world_model.py) encodes the h steps before t into a task code, and decodes the
   step's reward, its next state or both. It is trained first (learner.py), and then frozen:
       zₜ = GRU(sₜ₋ₕ, aₜ₋ₕ, rₜ₋ₕ, …, sₜ₋₁, aₜ₋₁, rₜ₋₁),
       L = (r̂(sₜ, aₜ, sₜ₊₁, zₜ) − rₜ)² + (ŝ(sₜ, aₜ, zₜ) − sₜ₊₁)².
2. Prompt-DT's transformer and loss follow, with zₜ in the token of each state sₜ (agent.py).
3. The prompt is the segment of one of the task's best episodes that the world model predicts
   worst, and so holds what z lacks. With eₜ the absolute error, it starts at
       j = argmax_j (eⱼ + … + eⱼ₊ₖ₋₁).

At test time (rule.py) those episodes are the agent's own. The zero-shot form has no prompt.
"""

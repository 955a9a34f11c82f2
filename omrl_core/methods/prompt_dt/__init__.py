"""Prompt-DT: Xu et al. (2022), "Prompting Decision Transformer for Few-Shot Policy Generalization".

A causal transformer (transformer.py) reads a prompt of k steps from a demonstration of the task,
then the latest K steps of the episode. With R̂ₜ the return-to-go, its input is

    τ = (R̂*ⱼ, s*ⱼ, a*ⱼ, …, R̂*ⱼ₊ₖ₋₁, s*ⱼ₊ₖ₋₁, a*ⱼ₊ₖ₋₁,  …, R̂ₜ₋₁, sₜ₋₁, aₜ₋₁, R̂ₜ, sₜ),

and it gives âₜ at the token of sₜ. Training (learner.py) minimises the mean of (âₜ − aₜ)² over the
steps after the prompt. At test time (agent.py) R̂₀ is a target return, and R̂ₜ₊₁ = R̂ₜ − rₜ.
segments.py cuts prompts from a context.
"""

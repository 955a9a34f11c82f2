"""The uncertainty baseline of the GCC paper, section 5.1.

Beside FOCAL, K reward and dynamics models (agent.py) each fit a batch of their own (learner.py):

    L = (r̂(s, a, z) − r)² + mean (ŝ′(s, a, z) − s′)².

An episode's uncertainty is the mean over its steps of the models' standard deviation, or of L. The
rule (rule.py) is GCC's, but keeps the episodes of low uncertainty in place of high return.
"""

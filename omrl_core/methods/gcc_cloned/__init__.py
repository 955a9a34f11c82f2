"""`gcc-cloned`: this project's control for `gcc-plus`, with its filter and none of its geometry.

1. FOCAL's encoder trains as it is, on all the data (learners/context.py).
2. The policy clones the `elite` share of each task's episodes, those of highest return
   (learner.py), with z detached:
       L_π = mean (π(s, z) − a)².
3. GCC's rule adapts it (methods/gcc/rule.py).
"""

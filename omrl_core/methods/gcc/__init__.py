"""GCC: greedy context-based data distribution correction. CITATION.cff has the paper.

FOCAL is trained as it is, and the prior q(z) is uniform over the training tasks' embeddings. GCC is
the rule (rule.py, the paper's Algorithm 1), which keeps only episodes like those of the data:

1. Of n candidates z̃, try argmax over z̃ of min over tried z of ‖z̃ − z‖ (equation 7).
2. Judge a hypothesis by the mean return of its episodes (equation 8).
3. After an initial stage of draws from the prior, the context is the best episode. A later episode
   joins it only if its return beats the best so far, and the best z is the one scored.
"""

"""recall, this project's own method. It asks which training task would have paid these rewards.

1. The outcome y of a step x is a Bayesian regression with one weight vector w per task, on features
   that the tasks share (outcomes.py). The outcome is the reward or, where the tasks share their
   reward, the change of state.
2. Each training task k gets a Gaussian over w, and a skill π(a | s, zₖ) (learner.py, skills.py).
3. In a new task, the belief is the k that makes the outcomes seen likeliest, whoever acted
   (agent.py):  argmaxₖ ∫ p(y | x, w) N(w; μₖ, Σₖ + likeness · I) dw.
4. Online, the likeliest skills are tried in turn, and so is climbing the reward that the new task's
   own w predicts. The best of these is scored (rule.py).
5. Where episodes can be repeated exactly, it searches instead: it goes back to the best point so
   far, and on with a skill or up the reward's local gradient (search.py, ascent.py).
"""

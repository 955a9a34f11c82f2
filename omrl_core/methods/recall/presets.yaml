names:
  learner:
    recall: learner:RecallLearner
  rule:
    recall: rule:recall

learners:
  recall:
    base: policy
    all: {learner: recall, normalise: true, anneal: true}
    fast locomotion:
      {backbone: bc, steps: 10_000, batch: 24, return_weight: 2, latent: 4, identity: 0.5, adapters: 64,
       decay: 60, policy: {depth: 2}, bc: {lr: 3.0e-3, huber: 0.1}}
    fast metaworld:
      {backbone: bc, steps: 6000, batch: 16, identity: 0.5, policy: {width: 256}, bc: {huber: 0.05}}

rules:
  metaworld:
    recall: {patience: 40}

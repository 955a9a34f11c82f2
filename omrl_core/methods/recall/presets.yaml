names:
  learner:
    recall: learner:RecallLearner
  rule:
    recall: rule:recall

learners:
  recall:
    base: policy
    all: {learner: recall, normalise: true, anneal: true}
    fast point: {model_lr: 0.01}
    fast locomotion: {backbone: bc, steps: 12_000, identity: 0.5}

names:
  learner:
    recall: learner:RecallLearner
  rule:
    recall: rule:recall

learners:
  recall:
    base: policy
    all: {learner: recall, normalise: true, anneal: true}
    fast locomotion: {backbone: bc, steps: 12_000, identity: 0.5}

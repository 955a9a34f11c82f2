names:
  learner:
    blind: learner:Blind
    oracle: learner:Oracle
  rule:
    blind: rule:blind
    oracle: rule:oracle

learners:
  blind: {base: policy, all: {learner: blind}}
  oracle: {base: policy, all: {learner: oracle}}

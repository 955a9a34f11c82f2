names:
  learner:
    ensemble: learner:EnsembleLearner
  rule:
    uncertainty: rule:uncertainty

learners:
  focal-ensemble:
    base: focal
    all: {learner: ensemble}
    fast: {model_width: 64, model_depth: 2, model_steps: 1500, model_batch: 16, model_lr: 6.0e-3}
    fast point: {model_lr: 3.0e-3}

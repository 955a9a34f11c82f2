names:
  objective:
    classifier: objective:Classifier

learners:
  classifier:
    base: context
    follows: retro
    all: {objectives: {classifier: 1}}
    # Otherwise a run of tasks can share one z for good: tanh saturates, or the head's units die.
    fast: {encoder: {limit: 1}, objectives: {classifier: {depth: 1}}, encoder_lr: 1.5e-3}
    fast point: {objectives: {classifier: {depth: 0}}, encoder_lr: 4.0e-3}

  retro: {base: classifier, all: {encoder_period: 2}}
  retro-focal: {base: focal, follows: retro, all: {encoder_period: 2}}
  retro-unicorn: {base: unicorn, all: {encoder_period: 2}}

  classifier-half-lr:
    base: classifier
    paper: {encoder_lr: 1.5e-4}
    fast: {encoder_lr: 7.5e-4}
    fast point: {encoder_lr: 2.0e-3}

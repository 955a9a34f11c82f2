names:
  learner:
    pearl: learner:Pearl

learners:
  pearl:
    base: er-trl  # whose code has this baseline
    without: [objectives, encoder_lr]
    all: {learner: pearl}
    fast: {brac: {lr: 1.0e-3}}
    fast point: {brac: {lr: 3.0e-3}}

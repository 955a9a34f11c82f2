names:
  learner:
    pearl: learner:Pearl

learners:
  pearl:
    base: er-trl  # whose code has this baseline
    without: [objectives, encoder_lr]
    all: {learner: pearl}

names:
  learner:
    goal: learner:GoalLearner
  rule:
    gcc-plus: rule:gcc_plus

learners:
  # This project's own method has no paper to follow, so both presets are the same.
  gcc-plus:
    base: any
    all:
      learner: goal
      normalise: true
      anneal: true
      steps: 10_000
      policy: {width: 128, depth: 3}
      backbone: bc
      bc: {lr: 3.0e-3, huber: 0.1}
    point: {steps: 2000, policy: {width: 64}, earliness: 1.5, noise: 0, bc: {lr: 6.0e-3}}
    replay: {elite: 0.1}
    locomotion replay: {earliness: 1.5}

rules:
  point:
    gcc-plus: {confidence: 60}

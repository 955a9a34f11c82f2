names:
  learner:
    macaw: learner:Macaw
  rule:
    maml: rule:maml

learners:
  macaw:
    base: any
    all: {learner: macaw}
    fast:
      steps: 2500
      tasks: 4
      batch: 128
      consecutive_inner_batch: false
      width: 64
      code: 16
      discount: 0.95
      reward_scale: 0.05
      value_lr: 1.0e-3
      policy_lr: 3.0e-3
      rates_lr: 1.0e-2
    fast point: {steps: 1000, depth: 2, batch: 64}

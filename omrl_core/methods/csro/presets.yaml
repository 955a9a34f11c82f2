names:
  objective:
    club: objective:Club
  rule:
    random-exploration: rule:random_exploration

learners:
  csro:
    base: context
    all: {objectives: {metric: 10, club: 25}}
    paper gcc: {steps: 105_000, repeat_tasks: true}
    paper gcc point: {steps: 65_000}
    paper cheetah-vel: {objectives: {club: 10}}
    paper humanoid-dir: &humanoid {objectives: {club: 50}}
    paper humanoid-dir-pearl: *humanoid
    fast: {encoder_lr: 4.0e-3}
    fast point: {encoder_lr: 5.0e-4}

names:
  objective:
    metric: objective:Metric
  rule:
    everything: rule:everything

learners:
  focal:
    base: context
    all: {objectives: {metric: 1}}
    paper gcc: {objectives: {metric: 10}}
    paper gcc metaworld: {objectives: {metric: 1000}}
    fast: {encoder_lr: 4.0e-3}
    fast point: {encoder_lr: 1.5e-3}

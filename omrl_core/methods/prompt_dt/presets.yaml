names:
  learner:
    prompt-dt: learner:PromptDt

learners:
  prompt-dt:
    base: any
    all: {learner: prompt-dt, normalise: true}
    paper locomotion: {return_scale: 500}
    paper cheetah-dir: {return_scale: 1000}
    paper metaworld: {return_scale: 650}
    paper smoke: {tasks: 2}
    fast:
      steps: 5000
      tasks: 32
      batch: 2
      window: 4
      width: 64
      depth: 2
      timestep_std: 0.02
      lr: 6.0e-3
      warmup: 100
    fast point: {steps: 1500, tasks: 32, batch: 1, width: 32, lr: 1.0e-2}

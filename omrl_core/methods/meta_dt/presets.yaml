names:
  learner:
    meta-dt: learner:MetaDt
  rule:
    self-guided: rule:self_guided
    unprompted: rule:unprompted

learners:
  meta-dt:
    base: any
    all: {learner: meta-dt, normalise: true}
    point: &reward {decodes: reward}
    locomotion: *reward
    metaworld: *reward
    hopper-param: &state {decodes: state}
    walker-param: *state
    # `model_steps` is the authors' number of epochs over their 45 tasks of 100 episodes.
    paper: {steps: 100_000}
    paper point: {return_scale: 10, model_steps: 212_000}
    paper locomotion: &ant
      {steps: 500_000, prompt_free: 0.14, lr: 5.0e-5, return_scale: 500, model_steps: 4_226_000}
    paper metaworld: *ant
    paper cheetah-vel: &cheetah {steps: 200_000, prompt_free: 0.1}
    paper cheetah-dir: *cheetah
    paper walker-param: &walker
      {steps: 100_000, prompt_free: 0.2, window: 8, prompt: 3, model_steps: 1_413_000}
    paper hopper-param: *walker
    fast:
      steps: 5000
      batch: 64
      window: 4
      width: 64
      depth: 2
      timestep_std: 0.02
      lr: 6.0e-3
      warmup: 100
      latent: 32
      model_steps: 3000
      model_width: 64
      model_lr: 3.0e-3
    fast point:
      {steps: 1500, batch: 32, width: 32, lr: 1.0e-2, latent: 16, model_steps: 1000, model_width: 32}

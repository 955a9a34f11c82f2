names:
  learner:
    spc: learner:Spc
  objective:
    contrast: objective:Contrast

learners:
  spc:
    base: context
    follows: gcc  # for contexts of independent transitions
    all:
      learner: spc
      encoder: omrl_core.methods.spc.networks:NormedEncoder
      objectives: {contrast: 1}
      encoder_period: 2
      repeat_tasks: true
      backbone: iql
      iql: {expectile: 0.8}
    hopper-param: &dynamics {encoder: {inputs: [obs, actions, rewards, next_obs]}}
    walker-param: *dynamics
    paper:
      steps: 500_000
      batch: 320
      context_size: 64
      encoder_lr: 1.0e-4
      encoder: {latent: 5, width: 256, depth: 2}
      policy: {depth: 2, max_log_std: 2}
    fast: {state_size: 32, model_width: 64, model_batch: 4, model_lr: 3.0e-3, target_rate: 0.02}
    fast point: {state_size: 16, model_batch: 2}
    fast locomotion: &large  # or narrow encoders start, and stay, with nearly constant outputs
      encoder_lr: 4.0e-3
      state_size: 48
      output_deviation: 0.16
      model_lr: 1.0e-3
      target_rate: 0.005
      objectives: {contrast: {weight: 1, radius: 1}}
      iql: {beta: 0.3, lr: 2.0e-3}
    fast metaworld: *large
    smoke: {state_size: 16}

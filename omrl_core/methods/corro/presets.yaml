names:
  objective:
    infonce: objective:InfoNCE

learners:
  corro:
    base: context
    follows: retro
    all:
      objectives: {infonce: 1}
      encoder: {inputs: [obs, actions, rewards, next_obs], output: unit, noise: false, attention: true}
    paper: {pretrain_steps: 200_000}
    paper point: {objectives: {infonce: {vae_width: 64, vae_latent: 5}}}
    paper cheetah-vel: {objectives: {infonce: {vae_width: 64, vae_latent: 5}}}
    fast:
      pretrain_steps: 600
      standardise_frozen: true
      encoder_lr: 4.0e-3
    # Where tasks' states do not overlap, (s, a) fixes the reward and the generator copies the anchor.
    fast expert: &noise {objectives: {infonce: {source: noise}}}
    fast medium: *noise

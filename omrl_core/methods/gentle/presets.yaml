names:
  learner:
    gentle: learner:Gentle
  objective:
    autoencoder: objective:Autoencoder

learners:
  gentle:
    base: context
    follows: gcc  # its code descends from FOCAL's
    all: {learner: gentle, objectives: {autoencoder: 10}, backbone: td3bc}
    hopper-param: &dynamics {encoder: {inputs: [obs, actions, rewards, next_obs]}}
    walker-param: *dynamics
    paper:
      normalise: obs
      steps: 200_000
      tasks: 10
      context_size: 256
      encoder: {latent: 5, width: 256}
      td3bc: {depth: 3, reward_scale: 5}
    paper point:
      model_steps: 1000
      encoder: {width: 64}
      objectives: {autoencoder: {width: 64}}
      policy: {width: 64}
      td3bc: {width: 64, discount: 0.9}
    paper hopper-param: &larger {encoder: {latent: 10}, model_depth: 3}
    paper walker-param: *larger
    fast:
      objectives: {autoencoder: {width: 64, depth: 2}}
      relabel_period: 200
      relabel_size: 128
      models: 3
      model_width: 32
      model_steps: 400
      model_batch: 32
      model_lr: 1.0e-2
    # Smoother networks keep the z of a real context near that of a synthetic one.
    fast point: {encoder_lr: 4.0e-3, model_steps: 100, encoder: {depth: 1}}

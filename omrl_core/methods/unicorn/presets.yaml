names:
  objective:
    reconstruction: objective:Reconstruction

learners:
  unicorn:
    base: context
    follows: retro
    all: {objectives: {reconstruction: 1, metric: 0.15}}
    fast: {encoder: {inputs: [obs, actions, rewards, next_obs]}, encoder_lr: 4.0e-3}
    paper metaworld: {objectives: {metric: 0.3}}
    paper cheetah-dir: {objectives: {metric: 0.01}}
    paper hopper-param: {objectives: {metric: 1.5, reconstruction: {width: 128}}}
    paper walker-param: {objectives: {metric: 0.7, reconstruction: {width: 128}}}

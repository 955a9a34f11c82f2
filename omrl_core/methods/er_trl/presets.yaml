names:
  objective:
    entropy: objective:BehaviourEntropy

learners:
  er-trl:
    base: context
    follows: gcc  # its code descends from FOCAL's, and keeps those sizes
    all: {objectives: {metric: 10, entropy: 5}}
    hopper-param: &dynamics {encoder: {inputs: [obs, actions, rewards, next_obs]}}
    walker-param: *dynamics
    paper locomotion: {steps: 200_000, context_size: 256}
    paper cheetah-vel: &cheetah {steps: 100_000, context_size: 100, objectives: {entropy: 2.5}}
    paper cheetah-dir: *cheetah
    paper ant-dir: &ant {context_size: 512, brac: {alpha: 500}}
    paper ant-dir-pearl: *ant
    paper humanoid-dir: &humanoid {objectives: {entropy: 2.5}, brac: {alpha: 500}}
    paper humanoid-dir-pearl: *humanoid
    paper hopper-param: {brac: {alpha_max: 10_000}}
    paper walker-param: {brac: {alpha_max: 10_000}, encoder: {latent: 40}}
    fast:
      encoder_lr: 1.5e-3
      objectives:
        entropy: {batch: 32, gan_steps: 1, noise: 4, width: 64, depth: 2, discriminator_width: 64,
                  lr: 1.0e-3}
    fast point: {encoder_lr: 5.0e-4, objectives: {entropy: {batch: 8}}}

# What learners share. Each method's own are in methods/<name>/presets.yaml, under `learners`.
# A learner has layers as in collect.yaml, applied after those of its `base`.
# Options not set here have the defaults in their component's signature, which are the papers'.
#
#   learner        which class trains; its options stand at the top level
#   objectives     each one's weight and options; weight 0 leaves it out
#   backbone       which one trains the policy; its options stand under its own name
#   follows        with preset=paper, the paper whose sizes apply on every family
#   without        the options of its base that its class does not take

any:
  all:
    {normalise: false, dense_critic: true, return_weight: 0, label_noise: 0, bfloat16: true,
     execution: auto, snapshots: 4}
  fast: {normalise: true, anneal: true}

# What the context learners and the controls share.
policy:
  base: any
  all:
    backbone: brac
    sac: {temperature: 1.0, soft_backup: false}  # RETRO's released code
  paper gcc:
    steps: 100_000
    policy: {width: 256, depth: 3, max_log_std: 0}
  paper gcc point:
    steps: 50_000
    brac: {divergence: none, discount: 0.9, reward_scale: 100}
  paper gcc metaworld: {steps: 300_000}
  paper retro:
    steps: 200_000
    policy: {width: 256, depth: 2}
    brac: {depth: 2}
  fast:
    return_weight: 3
    steps: 4000
    tasks: 16
    batch: 32
    policy: {width: 128, depth: 3}
    brac:
      width: 64
      depth: 2
      lr: 3.0e-3
      discount: 0.95
      target_rate: 0.02
      reward_scale: 1
      temperature: 0
      output_penalty: 0
      divergence: primal
      behaviour_std: 0.1
      alpha: 0.5
      loosening: 60
      alpha_lr: 0
    sac: {width: 64, lr: 1.0e-3, discount: 0.95, target_rate: 0.02, temperature: 0.05}
    td3bc: {width: 64, lr: 3.0e-3, discount: 0.95, target_rate: 0.02, alpha: 0.1, loosening: 50}
    iql: {width: 64, lr: 3.0e-3, discount: 0.95, target_rate: 0.02}
    bc: {lr: 3.0e-3}
  fast point:
    steps: 3000
    tasks: 32
    batch: 8
    policy: {width: 64}
    brac: {discount: 0.7, target_rate: 0.05, loosening: 120}
    sac: {discount: 0.7, target_rate: 0.05, temperature: 0.002}
    td3bc: {discount: 0.7, target_rate: 0.05}
    iql: {discount: 0.7, target_rate: 0.05}
  fast locomotion:  # the data holds several gaits, and their mean does not walk
    steps: 8000
    batch: 16
    policy: {width: 256}
    brac: {lr: 2.0e-3, behaviour: laplace, behaviour_std: 0.03, alpha: 1}
    bc: {lr: 2.0e-3, huber: 0.05}
  fast humanoid-dir: &large {steps: 5000}  # or its 376 inputs take some encoders past 2 minutes
  fast humanoid-dir-pearl: *large
  fast reach replay: {label_noise: 1.5}

context:
  base: policy
  all: {learner: context, encoder: {}, objectives: {}}
  paper gcc: {context_size: 100}
  paper gcc point: {context_size: 1024}
  paper gcc metaworld: {context_size: 400}
  paper retro:
    repeat_tasks: true
    tasks_period: 200
    context: trajectory
    encoder: {latent: 5, width: 64, depth: 2, inputs: [obs, actions, rewards, next_obs, done], noise: true}
  paper retro humanoid-dir: &humanoid
    encoder: {latent: 64}
  paper retro humanoid-dir-pearl: *humanoid
  paper retro hopper-param:
    encoder: {latent: 40, width: 128}
  paper retro walker-param:
    encoder: {latent: 32, width: 128}
  fast:
    context_size: 32
    encoder_lr: 5.0e-4
    encoder: {latent: 20, width: 64, depth: 2}
    objectives:
      club: {weight: 0, width: 64, depth: 2, lr: 1.0e-3}
      infonce: {weight: 0, vae_steps: 1000, vae_width: 64, vae_latent: 5, vae_lr: 3.0e-3, negatives: 8,
                kl_weight: 0.01, reward_noise: 1}
  fast retro: {context: trajectory}
  fast point: {context_size: null}

# In the smoke suite these replace the options of the same name, in every learner and component.
smoke:
  steps: 20
  pretrain_steps: 10
  vae_steps: 10
  model_steps: 10
  batch: 16
  model_batch: 16
  context_size: 16
  width: 32
  model_width: 32
  window: 50
  vae_trajectories: 16
  beliefs: 4
  decoded: 16
  snapshots: 1

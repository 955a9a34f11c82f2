names:
  learner:
    borel: learner:Borel
  rule:
    recurrent: rule:recurrent

learners:
  borel:
    base: any
    all: {learner: borel, backbone: sac}
    paper:
      policy: {width: 256, depth: 2}
      vae_trajectories: 32
      decoder_sees_action: true
    paper point:
      steps: 5_000_000
      policy: {width: 128}
      sac: {width: 128, temperature: 0.01, discount: 0.9}
      vae_trajectories: 64
      decoder_sees_action: false
    fast:
      steps: 4000
      batch: 16
      policy: {width: 128, depth: 2}
      sac: {width: 128, lr: 1.0e-3, discount: 0.95, target_rate: 0.02, temperature: 0.05}
      hidden: 64
      vae_steps: 1000
      vae_trajectories: 16
      vae_lr: 1.5e-3
      kl_weight: 1.0e-4
      window: 50
      beliefs: 8
      decoded: 16
      decoder_sees_action: true
    fast point:
      steps: 2000
      policy: {width: 64}
      sac: {width: 64, lr: 3.0e-3, discount: 0.5, target_rate: 0.05, temperature: 0.01}
      vae_steps: 5000
      vae_trajectories: 32
      vae_lr: 1.0e-2
      beliefs: 4
      decoded: 20
      decoder_sees_action: false

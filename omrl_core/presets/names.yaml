# Short names for the components that methods share. A method's own are in its presets.yaml.
learner:
  context: learners.context:ContextLearner
backbone:
  brac: backbones.brac:Brac
  sac: backbones.sac:Sac
  td3bc: backbones.td3bc:Td3Bc
  iql: backbones.iql:Iql
  bc: backbones.bc:Cloning
rule:
  offline: adapt.offline:offline
  shifted: adapt.offline:shifted
  zero-shot: adapt.zero_shot:zero_shot

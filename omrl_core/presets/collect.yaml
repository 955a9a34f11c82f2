# How each family's data is collected. A layer applies when all the words of its key do: the preset,
# the family's name, group and protocol, the quality, and `smoke` in that suite. Later layers win.
#
#   tasks, test_tasks    how many tasks there are, and how many of them are held out
#   episodes             per task
#   reference_episodes   uniform episodes per task that measure the random return
#   shard                tasks per job
#   collector            which one runs; its options stand under its own name

all: {tasks: 100, test_tasks: 20, episodes: 45, reference_episodes: 10, shard: 25, collector: sac}
retro: {tasks: 40, test_tasks: 20, shard: 20}

# Also the start for a user's own family.
fast:
  sac: &quick
    batch: 64
    lr: 1.0e-2
    discount: 0.7
    target_rate: 0.1
    temperature: 0.02
    iterations: 100
    episodes_per_iteration: 1
    updates_per_iteration: 12
fast point: &point
  sac: {anneal: true, cooling: 0.1, policy_period: 2, random_episodes: 100}
  shared-sac: {<<: *quick, width: 64, batch: 256, lr: 3.0e-3, anneal: true, cooling: 0.1}
fast custom: *point
# A user's family with a horizon over 30. collect/horizon.py adds what follows from the horizon.
long horizon:
  tasks: 40
  test_tasks: 10
  shard: 20
  sac:
    {width: 48, lr: 5.0e-3, target_rate: 0.05, standardise: true, scale_rewards: true, lookahead: 5,
     checkpoints: 12, probe_episodes: 2}
fast point gcc: {shard: 100}  # stepping 100 robots costs little more than stepping one
paper point gcc:
  shard: 5
  sac: &gcc
    width: 1024
    batch: 1024
    lr: 1.0e-4
    target_rate: 0.0025  # the authors': 0.005 at every second update
    temperature: 0.1
    learn_temperature: true
    random_episodes: 100
    iterations: 140
    episodes_per_iteration: 1
    updates_per_iteration: 20
fast point-robot-short:
  sac: {random_episodes: 10, episodes_per_iteration: 2}
paper point retro:
  sac: {discount: 0.9, temperature: 0.01}

# CORRO's collector, whose whole buffer is RETRO's data: 90,000 transitions per task at 200
# iterations. No paper gives the Meta-World settings; these keep CORRO's, and RETRO's 300,000 steps.
paper locomotion retro:
  shard: 5
  sac: &corro
    width: 128
    random_episodes: 50
    iterations: 200
    episodes_per_iteration: 2
    updates_per_iteration: 200
paper cheetah-dir: {sac: {iterations: 500}}
paper hopper-param: {sac: {iterations: 700}}
paper walker-param: {shard: 2, sac: {iterations: 3000}}
paper humanoid-dir: {shard: 2}  # for memory: an observation has 376 entries
paper humanoid-dir-pearl: {shard: 2}
paper cheetah-vel:
  shard: 5
  sac: {<<: *gcc, random_episodes: 10, iterations: 239, updates_per_iteration: 200}

fast locomotion:
  shard: 10
  sac: &small
    width: 64
    batch: 128
    lr: 2.0e-3
    anneal: true
    discount: 0.97
    target_rate: 0.02
    policy_period: 2
    temperature: 0.1
    cooling: 0.3
    standardise: true
    random_episodes: 10
    iterations: 220
    episodes_per_iteration: 2
    updates_per_iteration: 200
    checkpoints: 12
    probe_episodes: 2
locomotion:
  shared-sac:
    <<: *small
    width: 128
    batch: 256
    lr: 1.0e-3
    discount: 0.98
    target_rate: 0.01
    cooling: 0.1
    random_episodes: 5
    iterations: 200
    episodes_per_iteration: 1
    updates_per_iteration: 400
    probe_episodes: 1
fast cheetah-dir: {shared-sac: {iterations: 80}}
fast ant-dir: &ant
  sac:  # Ant's motors are so strong that an agent exploring at full force is mostly in the air
    {healthy_only: true, action_penalty: 12, temperature: 0.18, lookahead: 4, discount: 0.96,
     target_rate: 0.03, lr: 3.0e-3}
  shared-sac:
    {healthy_only: true, discount: 0.99, temperature: 0.05, cooling: 0.3, explorers: 5, iterations: 250}
fast ant-dir-pearl: *ant
fast humanoid-dir: &humanoid  # slow to simulate, and an observation has 376 entries
  episodes: 20
  sac:
    {iterations: 110, episodes_per_iteration: 1, action_penalty: 4, lookahead: 6, discount: 0.98,
     target_rate: 0.03, lr: 3.0e-3}
  shared-sac: {explorers: 5, iterations: 120}
fast humanoid-dir-pearl: *humanoid
fast locomotion expert: &stored {collector: stored}
fast locomotion medium: *stored
fast locomotion mixed: *stored

# Each robot's stored policies, and how `generalist` trained the first. The files are in
# collect/policies, and each records its own command.
# Changing them changes the data: raise `version` in stored.py.
cheetah-dir:
  stored: {policies: [cheetah-dir-101, cheetah-dir-102]}
  generalist: {updates: 80000, steps_per_update: 6, policy_lr: 1.0e-3, capacity: 200000}
cheetah-vel:
  stored: {policies: [cheetah-vel-101, cheetah-vel-102]}
  generalist:
    {updates: 240000, steps_per_update: 6, robots: 32, policy_lr: 1.0e-3, discount: 0.95,
     reward_scale: 0.3, first_entropy: -0.8, last_entropy: -2.3}
walker-param:
  stored: {policies: [walker-param-101, walker-param-102]}
  generalist: &walker
    {updates: 180000, discount: 0.985, lookahead: 5, action_cost: 0.1, bonus: -0.3,
     last_entropy: -1.2, capacity: 250000}
hopper-param:
  stored: {policies: [hopper-param-101, hopper-param-102]}
  generalist: {<<: *walker, updates: 220000, steps_per_update: 8, robots: 32, bonus: 0.7}
ant-dir:  # the reward of ant-dir-pearl, with less of its cost, which would favour a slow gait
  stored: &ants {policies: [ant-dir-101, ant-dir-103]}
  generalist: &runner
    {updates: 600000, batch: 256, policy_lr: 1.0e-3, bonus: 1, action_cost: 0.35, first_entropy: -0.5,
     last_entropy: -1.5}
ant-dir-pearl: {stored: *ants, generalist: {<<: *runner, bonus: 0, action_cost: 0}}
humanoid-dir:  # a large bonus for staying up teaches it only to stand
  stored: &humanoids {policies: [humanoid-dir-101, humanoid-dir-102]}
  generalist: &upright
    {updates: 440000, steps_per_update: 8, robots: 32, rough: 0.85, batch: 192, critic_width: 192,
     policy_lr: 1.0e-3, lookahead: 5, discount: 0.99, reward_scale: 0.2, bonus: -0.75, facing: 0.25,
     widening: 0.4, first_entropy: -0.2}
humanoid-dir-pearl: {stored: *humanoids, generalist: {<<: *upright, bonus: -4.75}}

metaworld: {reference_episodes: 1, shard: 10}
metaworld gcc: {tasks: 50, test_tasks: 10}
metaworld expert: {collector: scripted, shard: 5}  # jobs short enough to share out evenly
fast metaworld medium: {collector: scripted}  # a short SAC run may never get halfway
paper metaworld:
  sac: {<<: *corro, iterations: 275, updates_per_iteration: 500}
fast metaworld:
  episodes: 10
  sac:
    <<: *small
    random_episodes: 5
    iterations: 115
    episodes_per_iteration: 1
    updates_per_iteration: 400
    probe_episodes: 1
fast metaworld mixed: {collector: scripted, episodes: 18}
# In a pool of families, `tasks` and `test_tasks` are the goals of each training and test family.
ml10: &pool {tasks: 50, test_tasks: 40}
ml45: *pool
fast ml10: &small_pool {tasks: 20, test_tasks: 10, shard: 10}
fast ml45: *small_pool
fast ml10 expert: &few {episodes: 2}
fast ml45 expert: *few

random: {collector: uniform}

smoke:
  tasks: 6
  test_tasks: 2
  episodes: 2
  reference_episodes: 1
  shard: 6
  sac: &toy
    width: 16
    batch: 16
    random_episodes: 1
    iterations: 2
    episodes_per_iteration: 1
    updates_per_iteration: 5
    checkpoints: 1
    probe_episodes: 1
  shared-sac: *toy
  generalist: {width: 16, critic_width: 16, batch: 16, updates: 20, robots: 2, warm_up: 100}
  scripted: {probe_episodes: 1}
  stored: {probe_episodes: 1}
# Point robots are cheap enough to get an expert that beats random, which gives scores a scale.
smoke point:
  sac: {width: 32, batch: 64, random_episodes: 10, iterations: 25, updates_per_iteration: 12}

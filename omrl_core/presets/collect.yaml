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
  sac:
    batch: 64
    lr: 5.0e-3
    discount: 0.7
    target_rate: 0.1
    temperature: 0.002
    iterations: 70
    episodes_per_iteration: 1
    updates_per_iteration: 15
paper point gcc:
  shard: 5
  sac:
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
  sac: {iterations: 100, episodes_per_iteration: 2, updates_per_iteration: 10}
paper point retro:
  sac: {discount: 0.9, temperature: 0.01}

metaworld: {reference_episodes: 1, shard: 10}
metaworld gcc: {tasks: 50, test_tasks: 10}
metaworld expert: {collector: scripted}
fast metaworld: {episodes: 10}

random: {collector: uniform}

smoke:
  tasks: 6
  test_tasks: 2
  episodes: 2
  reference_episodes: 1
  shard: 6
  sac:
    width: 16
    batch: 16
    random_episodes: 1
    iterations: 2
    episodes_per_iteration: 1
    updates_per_iteration: 5
    checkpoints: 1
    probe_episodes: 1

# Evaluation settings, in layers as in collect.yaml. `episodes` is an online rule's budget per test
# task, the scored episode included. A rule's options stand under its name, here or under
# `rules` in its method's presets.yaml.

all: {episodes: 10}
point: {episodes: 20}
ml10: {episodes: 11}
ml45: {episodes: 11}
retro:
  offline: {context: trajectory}
smoke metaworld: {episodes: 3}
smoke locomotion: {episodes: 3}

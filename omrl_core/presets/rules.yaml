# Evaluation settings, in layers as in collect.yaml. `episodes` is an online rule's budget per test
# task, the scored episode included. A rule's options stand under its name.

all: {episodes: 10}
point: {episodes: 20, gcc-plus: {confidence: 60}}
retro:
  offline: {context: trajectory}
fast:
  gcc: {spread: 0.1}
smoke metaworld: {episodes: 3}
smoke locomotion: {episodes: 3}

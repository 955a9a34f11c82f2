# What to run. Change a value here, or with `dvc exp run -S name=value` (which edits this file).
# `default` is the suite's or the preset's choice, and `a+b` selects several. See docs/pipeline.md.
suite: quick
algo: default
family: default
quality: default
preset: fast # or paper
seeds: default
task_seed: 0 # draws the tasks
data_seed: default # collects their data: 0, or `each` for a dataset per training seed
split: default # random, ood, or task numbers: {train: [0-29], validation: [30], test: [31-39]}
split_seed: default # the task seed
device: auto
cluster: local # or a Ray cluster: its host:port, or auto. See docs/performance.md
source: collect # or downloaded: use downloaded or imported datasets, and collect nothing
extensions: lab # the folder that holds your own `module:object` components

collect:
  preset: default # that of the data: fast or paper, by default `preset`
  tasks: default
  test_tasks: default
  validation_tasks: default # none, or in a sweep a fifth of the training tasks
  episodes: default
  collector: default

# For every learner that has the option.
train:
  steps: default # a number, or a multiple of each learner's own, as 4x
  backbone: default
  dense_critic: default

evaluate:
  episodes: default # an online rule's budget per test task, the scored one included; or 2+5+10
  curves: default # true also scores the snapshots taken in training

# A grid of settings to try on validation tasks, such as
#   latent: {key: learners.focal.encoder.latent, values: [2, 20]}
sweep: {}

# How tables and figures present the results. See docs/reports.md.
report:
  algos: default # those to show, in order, as gcc+focal+blind
  names: {} # display names of algorithms and families, as {gcc: GCC, point-robot: Point-Robot}

# What is trained. Each entry changes the built-in learner of its name, or the one in `base`.
learners:
  recall: {}
  recall-plain: {base: recall, adapters: 0}
  gcc-plus: {}
  focal: {}
  focal-ensemble: {}
  macaw: {}
  borel: {}
  classifier: {}
  retro: {}
  unicorn: {}
  csro: {}
  corro: {}
  pearl: {}
  gentle: {}
  er-trl: {}
  spc: {}
  gcc-cloned: {}
  retro-focal: {}
  retro-unicorn: {}
  prompt-dt: {}
  meta-dt: {}
  meta-dt-zero-shot: {base: meta-dt, prompt: 0}
  blind: {}
  oracle: {}
  retro-3: {base: classifier, encoder_period: 3}
  retro-4: {base: classifier, encoder_period: 4}
  retro-8: {base: classifier, encoder_period: 8}
  classifier-half-lr: {}

# An algorithm is a learner and a rule; further keys are the rule's options.
algos:
  gcc:
    learner: focal
    rule: gcc
    initial: default
    candidates: default
    episodes_per_hypothesis: default
    spread: default
    rollback: default
  gcc-plus: {learner: gcc-plus, rule: gcc-plus}
  recall: {learner: recall, rule: recall}
  recall-offline: {learner: recall, rule: offline}
  recall-zero-shot: {learner: recall, rule: zero-shot}
  focal-online: {learner: focal, rule: everything}
  focal: {learner: focal, rule: offline}
  focal-zero-shot: {learner: focal, rule: zero-shot}
  uncertainty: {learner: focal-ensemble, rule: uncertainty}
  macaw: {learner: macaw, rule: offline, transitions: 256}
  macaw-online: {learner: macaw, rule: maml}
  borel: {learner: borel, rule: recurrent}
  classifier: {learner: classifier, rule: offline}
  retro: {learner: retro, rule: offline}
  unicorn: {learner: unicorn, rule: offline}
  csro: {learner: csro, rule: offline}
  corro: {learner: corro, rule: offline}
  pearl: {learner: pearl, rule: offline}
  gentle: {learner: gentle, rule: offline}
  er-trl: {learner: er-trl, rule: offline}
  spc: {learner: spc, rule: offline}
  gcc-cloned: {learner: gcc-cloned, rule: gcc}
  retro-focal: {learner: retro-focal, rule: offline}
  retro-unicorn: {learner: retro-unicorn, rule: offline}
  prompt-dt: {learner: prompt-dt, rule: offline, context: trajectory}
  meta-dt: {learner: meta-dt, rule: self-guided}
  meta-dt-zero-shot: {learner: meta-dt-zero-shot, rule: unprompted}
  blind: {learner: blind, rule: blind}
  oracle: {learner: oracle, rule: oracle}
  # Ablations
  recall-no-climbing: {learner: recall, rule: recall, climb_period: 0}
  recall-unranked: {learner: recall, rule: recall, ranked: false}
  recall-no-search: {learner: recall, rule: recall, patience: 0}
  recall-plain: {learner: recall-plain, rule: recall}
  gcc-plus-5: {learner: gcc-plus, rule: gcc-plus, episodes: 5}
  gcc-plus-no-evidence: {learner: gcc-plus, rule: gcc-plus, tours: 0, confidence: 0}
  gcc-plus-greedy: {learner: gcc-plus, rule: gcc}
  gcc-plus-offline: {learner: gcc-plus, rule: offline}
  gcc-initial-5: {learner: focal, rule: gcc, initial: 5}
  gcc-initial-15: {learner: focal, rule: gcc, initial: 15}
  gcc-initial-19: {learner: focal, rule: gcc, initial: 19}
  gcc-candidates-1: {learner: focal, rule: gcc, candidates: 1}
  gcc-candidates-10: {learner: focal, rule: gcc, candidates: 10}
  gcc-candidates-20: {learner: focal, rule: gcc, candidates: 20}
  focal-online-prior: {learner: focal, rule: everything, prior: empirical}
  uncertainty-error: {learner: focal-ensemble, rule: uncertainty, measure: error}
  csro-random: {learner: csro, rule: random-exploration}
  meta-dt-offline: {learner: meta-dt, rule: offline, context: trajectory}
  gentle-one-shot: {learner: gentle, rule: everything, episodes: 2}
  spc-online: {learner: spc, rule: everything, episodes: 4, initial: 3}
  spc-zero-shot: {learner: spc, rule: zero-shot}
  retro-3: {learner: retro-3, rule: offline}
  retro-4: {learner: retro-4, rule: offline}
  retro-8: {learner: retro-8, rule: offline}
  classifier-half-lr: {learner: classifier-half-lr, rule: offline}
  focal-shifted: {learner: focal, rule: shifted}
  classifier-shifted: {learner: classifier, rule: shifted}
  retro-shifted: {learner: retro, rule: shifted}
  csro-shifted: {learner: csro, rule: shifted}
  unicorn-shifted: {learner: unicorn, rule: shifted}
  recall-shifted: {learner: recall, rule: shifted}

# A suite runs its algorithms on its families, and each entry of `also` with those keys changed.
# `metaworld` stands for all 50 of its families, and `metaworld-hidden` for the 23 that hide the goal.
# `seeds_of` gives an algorithm or a family its own number of seeds. In the families of `own_data`,
# every seed has its own dataset.
suites:
  quick:
    family: point-robot+point-robot-sparse+reach
    algo: gcc+gcc-plus+focal-online+focal+classifier+retro+blind
    seeds: 2
    also:
      - {family: point-robot, quality: medium}
  smoke:
    family: point-robot
    algo: gcc+focal-online+focal+classifier+retro
    toy: true
  ml1:
    family: metaworld
    algo: recall+gcc+gcc-plus+focal-online+focal+macaw+macaw-online+borel+blind
    seeds_of: {recall: 3, gcc-plus: 3, gcc: 3, focal: 3, focal-online: 3, blind: 3}
    paper_seeds: 6
    also:
      - {family: metaworld-hidden, algo: gcc-plus-5+oracle}
  gcc:
    family: point-robot+point-robot-sparse+cheetah-vel
    algo: gcc+gcc-plus+focal-online+focal+macaw+macaw-online+borel+blind+oracle
    seeds: 6
    seeds_of: {cheetah-vel: 3}
    paper_seeds: 6
    also:
      - {family: point-robot, algo: uncertainty}
  gcc-ablations:
    family: point-robot+point-robot-sparse
    algo: [gcc, gcc-initial-5, gcc-initial-15, gcc-initial-19, gcc-candidates-1, gcc-candidates-10,
           gcc-candidates-20, focal-online, focal-online-prior]
    seeds_of: {point-robot: 6, point-robot-sparse: 6}
    paper_seeds: 6
    also:
      - family: point-robot+plate-slide-back+hammer+coffee-push+push-wall
        algo: gcc+uncertainty+uncertainty-error+focal-online
      - {family: sweep+peg-insert-side, quality: expert+medium, algo: gcc+focal-online+macaw-online}
  gcc-plus-ablations:
    family: point-robot+point-robot-sparse+reach+push+pick-place+assembly+peg-insert-side
    algo: gcc+gcc-plus+gcc-plus-no-evidence+gcc-plus-greedy+gcc-plus-offline
    seeds_of: {point-robot: 3, point-robot-sparse: 3}
  retro:
    family: point-robot-short+ant-dir+humanoid-dir+reach+button-press+dial-turn
    quality: replay
    algo: [retro, classifier, focal, csro, unicorn, blind, oracle, retro-shifted,
           classifier-shifted, focal-shifted, csro-shifted, unicorn-shifted]
    seeds: 4
    protocol: retro
    curves: true
    also:
      - {family: point-robot-short+ant-dir, algo: gcc-plus+gcc-plus-offline}
  retro-ablations:
    family: point-robot-short+ant-dir
    quality: replay
    algo: classifier+retro+retro-3+retro-4+retro-8+classifier-half-lr
    seeds: 4
    protocol: retro
    curves: true
    also:
      - family: point-robot-short+ant-dir+reach
        algo: focal+retro-focal+unicorn+retro-unicorn+corro
  methods:
    family: point-robot
    algo: [focal, classifier, retro, unicorn, csro, corro, retro-focal, retro-unicorn, pearl, gentle,
           er-trl, spc, gcc-cloned, prompt-dt, meta-dt, meta-dt-offline]
    seeds: 10
    seeds_of: {prompt-dt: 3, meta-dt: 3, meta-dt-offline: 3}
  qualities:
    family: point-robot
    quality: medium+random
    algo: gcc+focal+classifier+blind+oracle
    seeds: 3
    protocol: retro
    also:
      - {family: reach, quality: replay, algo: classifier+blind+oracle}
      - {family: ant-dir, quality: mixed, algo: classifier+focal+blind+oracle}
  frontier:
    family: point-robot
    quality: medium+random
    algo: &every [recall, gcc-plus, gcc, gcc-cloned, focal-online, macaw-online, borel, meta-dt,
                  recall-offline, focal, macaw, classifier, retro, unicorn, csro, corro, pearl, gentle,
                  er-trl, spc, prompt-dt, meta-dt-offline, blind, oracle]
    seeds: 3
    own_data: point-robot+walker-param
    also:
      - {family: ant-dir-pearl+humanoid-dir-pearl+walker-param, quality: mixed}
      - family: ant-dir-pearl
        quality: mixed
        algo: [recall-shifted, focal-shifted, unicorn-shifted, csro-shifted, classifier-shifted,
               recall-zero-shot, focal-zero-shot, spc-zero-shot]
      - {family: ml10, quality: expert}
      - {family: ml45, quality: expert, algo: recall+gcc+blind}
  frontier-ood: {family: ant-dir-pearl, quality: mixed, algo: *every, seeds: 3, split: ood}
  recall-ablations:
    family: point-robot
    quality: medium+random
    algo: recall+recall-unranked+recall-no-climbing
    seeds: 3
    own_data: point-robot
    also:
      - {family: ant-dir-pearl, quality: mixed, algo: recall+recall-unranked}
      - {family: humanoid-dir-pearl, quality: mixed, algo: recall+recall-plain}
      - {family: ml10, quality: expert, algo: recall+recall-no-climbing+recall-no-search}

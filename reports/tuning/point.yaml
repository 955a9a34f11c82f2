# The sweep behind the `fast` learning rates of the point robots.
# To run it, copy this file over params.yaml, and run `dvc repro`. See docs/methods.md.
suite: tuning
algo: default
family: point-robot
quality: expert+medium
preset: fast
seeds: 1
task_seed: 100
collect: {test_tasks: 2, validation_tasks: 18}

sweep:
  oracle: {key: learners.oracle.brac.lr, values: [1.5e-3, 3.0e-3, 6.0e-3]}
  recall: {key: learners.recall.model_lr, values: [0.01, 0.02, 0.04]}
  gcc-plus: {key: learners.gcc-plus.bc.lr, values: [1.5e-3, 3.0e-3, 6.0e-3]}
  focal: {key: learners.focal.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  classifier: {key: learners.classifier.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  unicorn: {key: learners.unicorn.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  csro: {key: learners.csro.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  corro: {key: learners.corro.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  er-trl: {key: learners.er-trl.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  gentle: {key: learners.gentle.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  spc: {key: learners.spc.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  gcc-cloned: {key: learners.gcc-cloned.encoder_lr, values: [5.0e-4, 1.5e-3, 4.0e-3]}
  pearl: {key: learners.pearl.brac.lr, values: [1.5e-3, 3.0e-3, 6.0e-3]}
  focal-ensemble: {key: learners.focal-ensemble.model_lr, values: [1.5e-3, 3.0e-3, 6.0e-3]}
  macaw: {key: learners.macaw.policy_lr, values: [5.0e-4, 1.0e-3, 3.0e-3]}
  borel: {key: learners.borel.vae_lr, values: [2.5e-3, 5.0e-3, 1.0e-2]}
  prompt-dt: {key: learners.prompt-dt.lr, values: [2.5e-3, 5.0e-3, 1.0e-2]}
  meta-dt: {key: learners.meta-dt.lr, values: [2.5e-3, 5.0e-3, 1.0e-2]}

algos:
  oracle: {learner: oracle, rule: oracle}
  recall: {learner: recall, rule: recall}
  gcc-plus: {learner: gcc-plus, rule: gcc-plus}
  gcc: {learner: focal, rule: gcc}
  focal: {learner: focal, rule: offline}
  classifier: {learner: classifier, rule: offline}
  unicorn: {learner: unicorn, rule: offline}
  csro: {learner: csro, rule: offline}
  corro: {learner: corro, rule: offline}
  er-trl: {learner: er-trl, rule: offline}
  gentle: {learner: gentle, rule: offline}
  spc: {learner: spc, rule: offline}
  gcc-cloned: {learner: gcc-cloned, rule: gcc}
  pearl: {learner: pearl, rule: offline}
  uncertainty: {learner: focal-ensemble, rule: uncertainty}
  macaw: {learner: macaw, rule: offline, transitions: 256}
  borel: {learner: borel, rule: recurrent}
  prompt-dt: {learner: prompt-dt, rule: offline, context: trajectory}
  meta-dt: {learner: meta-dt, rule: self-guided}

suites:
  tuning:
    algo: [oracle, recall, gcc-plus, gcc, focal, classifier, unicorn, csro, corro, er-trl, gentle, spc,
           gcc-cloned, pearl, uncertainty, macaw, borel, prompt-dt, meta-dt]

# The graph is fixed. `plan` turns params.yaml into one job list per stage, and each job carries a
# fingerprint of the code that it imports, so a stage reruns only when something it uses changes.
stages:
  plan:
    cmd: python -m pipeline plan
    params: [suite, algo, family, quality, preset, seeds, task_seed]  # `dvc exp show --param-deps`
    deps:
      - params.yaml
      - ${extensions}
      - data/imported
      - requirements.lock
      # All the code but the report's.
      - omrl_core/adapt
      - omrl_core/agents
      - omrl_core/backbones
      - omrl_core/collect
      - omrl_core/compute
      - omrl_core/data
      - omrl_core/envs
      - omrl_core/learners
      - omrl_core/methods
      - omrl_core/methods
      - omrl_core/objectives
      - omrl_core/presets
      - omrl_core/errors.py
      - omrl_core/files.py
      - omrl_core/names.py
      - omrl_core/resolve.py
      - omrl_core/types.py
      - pipeline/__main__.py
      - pipeline/dataset_roots.py
      - pipeline/planning
      - pipeline/running
      - pipeline/stages
    outs:
      - data/plan
  collect:
    cmd: python -m pipeline collect
    deps: [data/plan/collect.json]
    outs: [data/raw]
  publish:
    cmd: python -m pipeline publish
    deps: [data/plan/publish.json, data/raw]
    outs: [data/minari/omrl]
  split:
    cmd: python -m pipeline split
    deps: [data/plan/split.json, data/minari/omrl]
    outs: [data/splits]
  train:
    foreach: ${learners}
    do:
      cmd: python -m pipeline train ${key}
      deps: ["data/plan/train/${key}.json", data/splits/train]
      outs: ["data/models/${key}", "data/logs/${key}"]
  evaluate:
    foreach: ${algos}
    do:
      cmd: python -m pipeline evaluate ${key}
      deps: ["data/plan/evaluate/${key}.json", "data/models/${item.learner}", data/splits]
      outs: ["data/results/${key}"]
  report:
    cmd: python -m pipeline report
    deps:
      - data/plan/report.json
      - data/results
      - data/logs
      - omrl_core/report
      - omrl_core/envs/base.py
      - omrl_core/envs/metaworld_names.py
      - omrl_core/errors.py
      - omrl_core/files.py
      - omrl_core/names.py
      - omrl_core/resolve.py
      - omrl_core/types.py
      - pipeline/report.py
    outs:
      - reports/scores.csv: {cache: false}
      - reports/table.md: {cache: false}
      - reports/adaptation.csv
      - reports/index.html
      - reports/tables
      - reports/figures
      - reports/details
      - reports/plots: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

plots:
  - Score:
      template: bar_horizontal
      x: score
      y: {reports/plots/scores.csv: series}
  - Score against adaptation episode:
      template: .dvc/plots/adaptation.json
      x: episode
      y: {reports/plots/adaptation.csv: score}

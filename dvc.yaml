# `plan` always runs, and turns params.yaml into one job list per stage. Each job carries a
# fingerprint of the code that it imports, so a stage reruns only when something it uses changes.
stages:
  plan:
    cmd: python -m pipeline plan
    always_changed: true
    params: [suite, algo, family, quality, preset, seeds, task_seed]
    outs: [data/plan]
  collect:
    cmd: python -m pipeline collect
    deps: [data/plan/collect.json]
    outs: [data/raw, data/receipts/collect.json]
  publish:
    cmd: python -m pipeline publish
    deps: [data/plan/publish.json, data/raw]
    outs: [data/minari/omrl, data/receipts/publish.json]
  split:
    cmd: python -m pipeline split
    deps: [data/plan/split.json, data/minari/omrl]
    outs: [data/splits, data/receipts/split.json]
  train:
    cmd: python -m pipeline train
    deps: [data/plan/train.json, data/splits/train]
    outs: [data/models, data/logs, data/receipts/train.json]
  evaluate:
    cmd: python -m pipeline evaluate
    deps: [data/plan/evaluate.json, data/models, data/splits]
    outs: [data/results, data/tuned, data/receipts/evaluate.json]
  report:
    cmd: python -m pipeline report
    deps: [data/plan/report.json, data/results, data/logs, data/tuned]
    outs:
      - reports/scores.csv: {cache: false}
      - reports/table.md: {cache: false}
      - reports/sweep.csv: {cache: false}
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

# `plan` writes a stamp for each stage and model into data/plan/. A stamp holds the settings, the
# code and the libraries' versions that its stage uses, so the stage reruns when one of them changes.
params:
  - params.yaml

stages:
  # Checks every setting before any work. It always runs, since DVC cannot see imports, versions,
  # or data behind links and URLs. The data is no dependency, as experiments commit those to git.
  plan:
    cmd: python -m stages.plan
    always_changed: true
    outs:
      - data/plan

  icosphere:
    cmd: python -m stages.icosphere
    deps:
      - data/plan/icosphere.json
    outs:
      - data/icosphere.npz

  project:
    cmd: python -m stages.project
    deps:
      - data/plan/project.json
      - data/icosphere.npz
    outs:
      - data/signals

  train:
    foreach: ${models}
    do:
      cmd: python -m stages.train ${key}
      deps:
        - data/plan/models/${key}.json
        - data/icosphere.npz
        - data/signals/config.json
        - data/signals/train
        - data/signals/validation
      outs:
        - output/checkpoints/${key}.pt
        - output/checkpoints/${key}.json
      plots:
        - output/curves/${key}.json: {cache: false, x: epoch, y: validation_score}

  evaluate:
    matrix:
      seed: ${evaluation.rotation_seeds}
    cmd: python -m stages.evaluate ${item.seed}
    deps:
      - data/plan/evaluate.json
      - data/signals/test
      - output/checkpoints
    outs:
      - data/predictions/${item.seed}.npz

  evaluate_canonical:
    cmd: python -m stages.evaluate canonical
    deps:
      - data/plan/evaluate.json
      - data/signals/test
      - data/signals/validation
      - output/checkpoints
    outs:
      - data/predictions/canonical.npz
      - output/predictions.npz

  metrics:
    cmd: python -m stages.metrics
    deps:
      - data/plan/metrics.json
      - data/signals/config.json
      - data/predictions
      - output/curves
    outs:
      - output/confusions.json: {cache: false}
    metrics:
      - output/metrics.json: {cache: false}
    plots: # The template is .dvc/plots/models.json.
      - output/curves.json: {cache: false, x: epoch, y: validation_score, template: models}

  # Timings differ from run to run, so they are no metrics. The raw ones are in neither git nor
  # the cache, so that each machine takes its own.
  latency:
    cmd: python -m stages.latency
    deps:
      - data/plan/latency.json
      - data/signals/validation
      - output/checkpoints
    outs:
      - data/timings.npz: {cache: false}
      - output/latency.json: {cache: false}

  audit:
    cmd: python -m stages.audit
    deps:
      - data/plan/audit.json
      - data/signals/validation
      - output/checkpoints
    outs:
      - output/audit.json: {cache: false}

  lens:
    cmd: python -m stages.lens
    deps:
      - data/plan/lens.json
      - data/signals/validation
      - output/checkpoints
    outs:
      - output/lens.json: {cache: false}

  report:
    cmd: python -m stages.report
    deps:
      - data/plan/report.json
      - data/signals
      - output/checkpoints
      - output/curves
      - output/predictions.npz
      - output/metrics.json
      - output/confusions.json
      - output/latency.json
      - output/audit.json
      - output/lens.json
    outs:
      - output/report.md: {cache: false}
      - output/details.md: {cache: false}
      - output/model_card.md: {cache: false}
      - output/data.json: {cache: false}
      - output/figures: {cache: false, persist: true} # Or DVC would delete your own files there.

  publish:
    cmd: python -m stages.publish
    always_changed: true
    deps:
      - data/plan/publish.json
      - output/report.md

# DVC does not follow imports, so deps list source files. tests/test_dependencies.py checks them.
stages:
  # Checks all params before any work, and gives each model a recipe of just what it uses:
  # `dim` and `lmax` where they apply, and the checksums of the source files that it imports.
  plan:
    cmd: python -m stages.plan
    deps:
      - spherical
      - stages
    params:
      - params.yaml:
    outs:
      - data/plan

  icosphere:
    cmd: python -m stages.icosphere
    deps:
      - stages/icosphere.py
      - data/plan/checked
      - spherical/geometry/grid.py
      - spherical/geometry/icosphere.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - rank
    outs:
      - data/icosphere.npz

  project:
    cmd: python -m stages.project
    deps:
      - stages/project.py
      - ${data.path}
      - data/icosphere.npz
      - spherical/data
      - spherical/kernels
      - spherical/geometry/folded.py
      - spherical/geometry/folded_loop.py
      - spherical/geometry/frames.py
      - spherical/geometry/grid.py
      - spherical/geometry/harmonics.py
      - spherical/geometry/icosphere.py
      - spherical/geometry/quadrature.py
      - spherical/geometry/rotations.py
      - spherical/geometry/sampling.py
      - spherical/geometry/spin_harmonics.py
      - spherical/geometry/symmetry.py
      - spherical/geometry/tables.py
      - spherical/geometry/transforms.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - rank
      - data
      - projection
    outs:
      - data/signals

  train:
    foreach: ${models}
    do:
      cmd: python -m stages.train ${key}
      deps:
        - stages/train.py
        - data/plan/models/${key}.json
        - data/signals
        - spherical/training
        - spherical/checkpoints.py
        - spherical/analysis/predictions.py
        - spherical/models/classifier.py
        - spherical/models/domain.py
        - spherical/models/factory.py
        - spherical/data/distortion.py
        - spherical/data/maps.py
        - spherical/data/projection.py
        - spherical/data/splits.py
        - spherical/kernels
        - spherical/geometry/folded.py
        - spherical/geometry/folded_loop.py
        - spherical/geometry/frames.py
        - spherical/geometry/grid.py
        - spherical/geometry/harmonics.py
        - spherical/geometry/icosphere.py
        - spherical/geometry/quadrature.py
        - spherical/geometry/rotations.py
        - spherical/geometry/sampling.py
        - spherical/geometry/spin_harmonics.py
        - spherical/geometry/symmetry.py
        - spherical/geometry/tables.py
        - spherical/geometry/transforms.py
        - stages/params.py
        - stages/paths.py
        - spherical/config.py
        - spherical/data/projection_settings.py
        - spherical/data/settings.py
        - spherical/training/settings.py
        - spherical/errors.py
        - spherical/files.py
        - spherical/limits.py
      params:
        - models.${key}
      outs:
        - output/checkpoints/${key}.pt
        - output/checkpoints/${key}.json
      plots:
        - output/curves/${key}.json:
            cache: false
            x: epoch
            y: validation_acc

  evaluate:
    matrix:
      seed: ${evaluation.rotation_seeds}
    cmd: python -m stages.evaluate ${item.seed}
    deps:
      - stages/evaluate.py
      - data/signals
      - output/checkpoints
      - stages/models.py
      - spherical/training/resources.py
      - spherical/checkpoints.py
      - spherical/kernels
      - spherical/geometry
      - spherical/layers
      - spherical/models
      - spherical/data/maps.py
      - spherical/data/projection.py
      - spherical/data/splits.py
      - spherical/analysis/predictions.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - models
    outs:
      - data/predictions/${item.seed}.npz

  evaluate_canonical:
    cmd: python -m stages.evaluate canonical
    deps:
      - stages/evaluate.py
      - data/signals
      - output/checkpoints
      - stages/models.py
      - spherical/training/resources.py
      - spherical/checkpoints.py
      - spherical/kernels
      - spherical/geometry
      - spherical/layers
      - spherical/models
      - spherical/data/maps.py
      - spherical/data/projection.py
      - spherical/data/splits.py
      - spherical/analysis/predictions.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - models
    outs:
      - data/predictions/canonical.npz

  metrics:
    cmd: python -m stages.metrics
    deps:
      - stages/metrics.py
      - data/predictions
      - data/signals/dataset.json
      - spherical/analysis/accuracy.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - evaluation
      - models
    outs:
      - output/confusions.json:
          cache: false
    metrics:
      - output/metrics.json:
          cache: false

  # The raw timings are in neither git nor the cache, so that each machine takes its own.
  latency:
    cmd: python -m stages.latency
    deps:
      - stages/latency.py
      - data/signals
      - output/checkpoints
      - stages/models.py
      - spherical/training/resources.py
      - spherical/checkpoints.py
      - spherical/kernels
      - spherical/geometry
      - spherical/layers
      - spherical/models
      - spherical/data/maps.py
      - spherical/data/projection.py
      - spherical/data/splits.py
      - spherical/analysis/latency.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - latency
      - models
    outs:
      - data/timings.npz:
          cache: false
    metrics:
      - output/latency.json:
          cache: false

  audit:
    cmd: python -m stages.audit
    deps:
      - stages/audit.py
      - data/signals
      - output/checkpoints
      - stages/models.py
      - spherical/training/resources.py
      - spherical/checkpoints.py
      - spherical/kernels
      - spherical/geometry
      - spherical/layers
      - spherical/models
      - spherical/data/maps.py
      - spherical/data/projection.py
      - spherical/data/splits.py
      - spherical/analysis/aliasing.py
      - spherical/analysis/audit.py
      - spherical/analysis/equivariance.py
      - spherical/analysis/probing.py
      - spherical/analysis/tracing.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - analysis.audit_images
      - models
    outs:
      - output/audit.json:
          cache: false

  lens:
    cmd: python -m stages.lens
    deps:
      - stages/lens.py
      - data/signals
      - output/checkpoints
      - stages/models.py
      - spherical/training/resources.py
      - spherical/checkpoints.py
      - spherical/kernels
      - spherical/geometry
      - spherical/layers
      - spherical/models
      - spherical/data/maps.py
      - spherical/data/projection.py
      - spherical/data/splits.py
      - spherical/analysis/fourier.py
      - spherical/analysis/lens.py
      - spherical/analysis/predictions.py
      - spherical/analysis/probing.py
      - spherical/analysis/tracing.py
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - analysis.lens_images
      - models
    outs:
      - output/lens.json:
          cache: false

  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - data/plan/models
      - data/signals
      - output/audit.json
      - output/confusions.json
      - output/latency.json
      - output/lens.json
      - output/metrics.json
      - output/curves
      - spherical/report
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - rank
      - dim
      - lmax
      - data
      - projection
      - models
      - evaluation
    outs:
      - output/report.md:
          cache: false
      - output/details.md:
          cache: false
      - output/model_card.md:
          cache: false
      - output/figures:
          cache: false

  publish:
    cmd: python -m stages.publish
    always_changed: true
    deps:
      - stages/publish.py
      - output/checkpoints
      - output/report.md
      - output/details.md
      - output/model_card.md
      - output/figures
      - output/metrics.json
      - output/latency.json
      - spherical/hub
      - stages/params.py
      - stages/paths.py
      - spherical/config.py
      - spherical/data/projection_settings.py
      - spherical/data/settings.py
      - spherical/training/settings.py
      - spherical/errors.py
      - spherical/files.py
      - spherical/limits.py
    params:
      - publish

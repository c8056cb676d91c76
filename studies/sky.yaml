# `spherical study sky`. docs/studies.md describes the task.
title: The spectral slope of a Gaussian sky
script: sky
seeds: [0]
audit: false

runs:
  full: &full
    task: regression
    data: {path: data/studies/sky/full, targets: [SLOPE]}
    projection: {band_limit: 64}
    evaluation: {rotation_seeds: [1]}
    models:
      only: []
      power:
        training: {epochs: 12, batch_size: 100, learning_rate: 0.02}
  masked:
    <<: *full
    data: {path: data/studies/sky/masked, targets: [SLOPE]}

labels:
  full/power: power, full sky
  masked/power: power, a third masked

keep:
  power: full/power
  power_masked: masked/power

notes:
  - >-
    power is a linear map of the logarithm of the angular power spectrum. It is not told that the
    spectrum is a power law, nor how much each degree should count. A rotation turns the mask with
    the sky.

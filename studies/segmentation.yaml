# `spherical study segmentation`. docs/studies.md describes the task.
title: Four digits, with a label at each point
script: segmentation
seeds: [0]
audit: false

runs:
  upright:
    task: segmentation
    data: &upright
      path: data/studies/segmentation/upright.npz
      grid: {kind: gauss, rings: 48}
      background_label: 0
    projection: &points {sampling: point, band_limit: 24}
    evaluation: &once {rotation_seeds: [1]}
    models:
      only: []
      spin:
        options:
          spin: 2
          widths: [4, 6, 7, 8, 8, 8, 8]
          bands: [24, 17, 14, 12, 10, 8, 7, 7]
          knots: 4
          features: 12
          oversampling: 0.7
        training:
          {epochs: 5, batch_size: 16, learning_rate: 0.03, weight_decay: 0.03, label_smoothing: 0.05}

keep: {spin: upright/spin}

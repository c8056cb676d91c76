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

  baselines: &baselines
    task: segmentation
    data: {<<: *upright, limit: 14000}
    projection: *points
    evaluation: *once
    training: &brief
      {epochs: 1, batch_size: 8, learning_rate: 0.03, weight_decay: 0.02, label_smoothing: 0.05}
    models:
      only: []
      planar: {}
      graph: {options: {widths: [12, 24, 32], order: 5}}

  rotated:
    <<: *baselines
    data: {<<: *upright, path: data/studies/segmentation/rotated.npz, limit: 14000}
    models: {only: [], planar: {}}

  attention:
    <<: *baselines
    data: {<<: *upright, limit: 3000}
    training: {<<: *brief, batch_size: 4}
    models:
      only: []
      local:
        architecture: sola
        options: &sola
          {variant: softmax, heads: 4, layers: 5, radius_degrees: 11, residual: true, bias: true}
      position: {architecture: sola, options: {<<: *sola, position_embedding: true}}

labels:
  upright/spin: spin
  baselines/planar: planar
  rotated/planar: planar, trained on rotated scenes
  baselines/graph: graph
  attention/local: sola
  attention/position: sola, with a position embedding

keep: {spin: upright/spin}

notes:
  - >-
    The models did not train for equally long, as the minutes show. spin saw 24,000 scenes five
    times, planar and graph saw 14,000 once, and sola, which is slow on this grid, saw 3,000 once.
    So the rows show what a rotation costs each model, and not the best that each could reach.
  - >-
    Each baseline's size and learning rate were chosen from three or four short runs on validation
    scenes. spin had several times as many.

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
    training:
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
    data: *upright
    projection: {sampling: point, band_limit: 16, grid: {kind: healpix, nside: 8, order: ring}}
    models:
      only: []
      local:
        architecture: sola
        options: &sola {layers: 6, radius_degrees: 24, residual: true, bias: true}
      position: {architecture: sola, options: {<<: *sola, position_embedding: true}}

labels:
  upright/spin: spin
  baselines/planar: planar
  rotated/planar: planar, trained on rotated scenes
  baselines/graph: graph
  attention/local: sola, on nside 8
  attention/position: sola, on nside 8, with a position embedding

keep: {spin: upright/spin}

notes:
  - >-
    The models did not train for equally long, as the minutes show. spin saw 24,000 scenes five
    times, sola saw them once, and planar and graph saw 14,000 once. So the rows show what a
    rotation costs each model, and not the best that each could reach.
  - >-
    sola learned far less on the scenes' own grid, where its neighbourhoods must be small. It runs on
    768 HEALPix pixels instead, and is scored on those, so its figures are only roughly comparable.
  - >-
    Each baseline's size and learning rate were chosen from five to seven short runs on validation
    scenes, and spin's from twelve longer ones.

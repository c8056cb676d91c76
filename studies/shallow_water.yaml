# `spherical study shallow_water`. shallow_water.py makes the data, in data/studies/shallow_water.
title: Shallow water
script: shallow_water
seeds: [0]

runs:
  band_21: &first_case
    task: field
    dim: 14
    data: &data
      path: data/studies/shallow_water/band_21
      variables: [geopotential, vorticity, divergence]
      lead: 1
      rotations: polar
    projection: {band_limit: 21}
    training: {batch_size: 3}
    evaluation: {rotation_seeds: [1]}
    analysis: {audit_images: 4}
    models:
      only: []
      operator:
        options: &options
          {blocks: 6, width: 5, knots: 7, features: 3, axis: true, odd_channels: [1]}
        training: {epochs: 82, learning_rate: 0.018}

  band_21_controls:
    <<: *first_case
    models:
      only: []
      short: &short
        architecture: operator
        options: *options
        training: {epochs: 6, learning_rate: 0.014}
      aliased_product:
        <<: *short
        options: {<<: *options, activation: aliased_product}
      relu:
        <<: *short
        options: {<<: *options, activation: relu}

  band_63:
    <<: *first_case
    data: {<<: *data, path: data/studies/shallow_water/band_63}
    models:
      only: []
      operator:
        options: {<<: *options, inner_band: 40, blocks: 3}
        training: {epochs: 8, learning_rate: 0.014}

labels:
  band_21/operator: operator
  band_21_controls/short: short, the same with less training
  band_21_controls/aliased_product: aliased_product, like short but on too coarse a grid
  band_21_controls/relu: relu, like short but with rectified factors
  band_63/operator: operator on the second case

keep:
  operator: band_21/operator

notes:
  - >-
    The data has 1,024 training pairs, 64 for validation and 128 for testing, on a 32 × 64
    Gauss-Legendre grid. The planet has an axis, so rotations are turns about the pole. Each model
    trained on one thread of a busy machine.
  - >-
    The first case suits this architecture unusually well, since its equations are quadratic and
    its solver keeps only the degrees up to 21. In the second case, the solver keeps the degrees up
    to 63 and its result is then cut to 21; that model has three blocks, and keeps the degrees up
    to 40 between them.
  - >-
    The two controls that alias are to be compared with the short run, since those three had 6
    epochs and the first model had 82. Every model knows that vorticity changes sign in a mirror.
    Rectifying the factors breaks that symmetry, so relu loses more than its freedom from aliasing.

# `spherical study controls`. Each run overrides params.yaml; `only` keeps just the keys it lists.
title: Controls
seeds: [0, 1, 2]

runs:
  attention:
    models:
      only: [sola]
      softmax:
        architecture: sola
        options: {variant: softmax, heads: 4, residual: true}
        training: &like_sola {epochs: 4}
      hard_ring: {architecture: sola, options: {taper: false}, training: *like_sola}
      position: {architecture: sola, options: {position_embedding: true}, training: *like_sola}
      deep:
        architecture: sola
        options: {layers: 6, dim: 7, bias: true, residual: true}
        training: {epochs: 8, learning_rate: 0.04}

  point:
    projection: {sampling: point}
    models:
      only: [spectral, sola, mlp, mlp_aug]
      card_sola:
        architecture: sola
        options: {variant: softmax, heads: 4, residual: true, taper: false}
        training: *like_sola

  main:
    models:
      only: [spectral, mlp, mlp_aug, exact]
      spectral_1x: {architecture: spectral, options: {oversampling: 1}}
      spectral_2x: {architecture: spectral, options: {oversampling: 2}}
      spectral_4x: {architecture: spectral, options: {oversampling: 4}}
      sno: {training: {learning_rate: 0.02}}
      values:
        architecture: mlp
        options: {position: false}
        training: {epochs: 5, learning_rate: 0.02}
      isolated:
        architecture: mlp
        options: {standardise: false}
        training: {epochs: 8, learning_rate: 0.02, rotate: true}

labels:
  main/exact: exact
  main/spectral: spectral
  main/spectral_1x: spectral, activation on 1× band
  main/spectral_2x: spectral, activation on 2× band
  main/spectral_4x: spectral, activation on 4× band
  point/spectral: spectral, point-sampled (the card)
  attention/sola: sola
  attention/softmax: sola, softmax
  attention/deep: sola, six narrow layers
  attention/hard_ring: sola, hard ring
  attention/position: sola, position embedding
  point/sola: sola, point-sampled
  point/card_sola: sola, softmax, hard ring, point-sampled (the card)
  main/sno: spectral neural operator
  main/mlp: mlp
  point/mlp: mlp, point-sampled (the card)
  main/values: mlp on values alone
  main/mlp_aug: mlp_aug
  main/isolated: mlp_aug, not standardised
  point/mlp_aug: mlp_aug, point-sampled (the card)

contrasts:
  - {model: spectral, cause: sampling, present: point/spectral, removed: main/spectral}
  - {model: spectral, cause: activation, present: main/spectral_1x, removed: main/spectral_4x}
  - {model: spectral, cause: mesh, present: main/spectral, removed: main/spectral_4x}
  - {model: sola, cause: sampling, present: point/sola, removed: attention/sola}
  - {model: sola, cause: mesh, present: attention/hard_ring, removed: attention/sola}
  - {model: sola, cause: position, present: attention/position, removed: attention/sola}
  - {model: mlp, cause: sampling, present: point/mlp, removed: main/mlp}
  - {model: mlp, cause: position, present: main/mlp, removed: main/values}
  - {model: mlp_aug, cause: sampling, present: point/mlp_aug, removed: main/mlp_aug}

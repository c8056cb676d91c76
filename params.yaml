# Every setting of the pipeline. docs/parameters.md has the limits and each model's options.

task: classification # Or regression, segmentation or field; see docs/tasks.md.
rank: 2 # Subdivisions of the icosahedron: 2 gives 162 vertices, and each step about 4 times more.
dim: 16 # Channels of spectral, sola and the MLPs.
lmax: 6 # Highest harmonic degree in spectral's filters, inclusive.

data:
  path: data/mnist # A file or a folder. docs/your-own-data.md lists what it may hold.
  url: null # If set, IDX files are read from under this URL instead.
  idx_prefix: "" # Picks one of several IDX sets, such as "emnist-letters-".
  variables: null # The variables, columns or arrays to read as channels. null reads every field.
  vectors: null # Pairs of channels that are a vector's east and north parts, such as [[u, v]].
  grid: null # Where bare arrays lie, such as {kind: healpix, nside: 32, order: ring}.
  sphere: null # The GIFTI file that holds the sphere of a brain surface.
  channel_axis: null # first or last, for arrays whose shape leaves it in doubt.
  labels: null # A variable, or a .csv table. null uses the class folders or the array of labels.
  label_column: null # The table's column of labels, if it is not called "label".
  targets: null # For the other tasks: the variables, arrays or table columns to predict.
  target_path: null # A second file or folder that holds the maps to predict.
  target_vectors: null # Pairs of target channels that are a vector's east and north parts.
  lead: null # Take the targets so many time steps later. With no other targets, the inputs are.
  background_label: null # A label that a segmentation's mIoU leaves out.
  drop_labels: null # Labels to leave out. null drops MNIST's 9, a turned 6, and nothing else.
  class_names: null # A mapping from labels to names, or a list in the labels' sorted order.
  mnist_style: null # Whether image files are centred and inverted as digits. null: for MNIST only.
  rotations: all # Or polar, for data that has an up: only turns about the pole.
  split: null # random or time. null splits by time if the data has a time axis and no group.
  group: null # A variable or column, such as a subject, whose examples stay in one split.
  validation_fraction: 0.1 # Used only when the data has no validation set of its own.
  test_fraction: 0.15 # Used only when the data has no test set of its own.
  limit: null # At most this many examples from each of the data's own sets, for quick trials.
  seed: 0 # Of the split.

projection: # One projection serves every model.
  # Where the models run. null is the data's own grid if it has one, and else the icosphere. Or
  # icosphere; data; driscoll_healy; or a mapping such as {kind: healpix, nside: 16, order: ring}.
  grid: null
  # How an input is laid on the sphere. null is equidistant for images, and grid for data on a grid.
  # Or stereographic; equirectangular for panoramas; s2cnn or s2cnn_2018, as in docs/record.md.
  map: null
  edge_degrees: 130 # Angle from the image's centre to its edge.
  sampling: band_limited # Or point, which reads the image at each vertex.
  quantise: false # Stretch each point-sampled signal to 0 … 255, and truncate it.
  band_limit: 10 # Highest degree in the data, whatever lmax is. Rank 2 resolves up to 11.

training: # Each model may override any of these.
  optimiser: soap # Or adamw, which usually needs a lower learning_rate.
  epochs: 7
  batch_size: 128
  learning_rate: 0.05 # The peak, after a 5% warm-up; it then falls linearly to zero.
  weight_decay: 0.0
  label_smoothing: 0.0
  rotate: false # Give each training example a fresh random rotation in each epoch.
  distortion: 0.0 # Strength of a fresh stretch and bend of each flat image; needs point sampling.
  seed: 0 # Of the weights, the order and the training rotations.
  threads: 2 # Results repeat bit for bit only with the same count.
  device: cpu # Or cuda, cuda:N, mps.

# An entry trains models/NAME.py, or else the library's NAME. `architecture` names another.
models:
  spectral:
    options:
      oversampling: null # Run activations on a grid for this multiple of lmax; null: on the mesh.
  sola:
    options:
      variant: linear # Or softmax.
      heads: null # null gives each channel a head of its own.
      layers: 2
      rings: 2 # Size of the neighbourhood, in mesh edges.
      taper: true # Weight neighbours by area and distance, and not all alike.
    training:
      epochs: 4
  mlp:
    training:
      epochs: 5
      learning_rate: 0.02
  mlp_aug:
    training:
      epochs: 8
      learning_rate: 0.02
      rotate: true
  exact:
    options:
      widths: [4, 6, 6, 6, 6] # Pairs of a scalar and a tangent field in each block.
      bands: [7, 5, 4, 3, 2] # Highest degree that each block passes on.
      knots: [5, 3, 2, 2, 2] # Learned values along each filter's spectrum.
      features: 20 # Invariants that reach the head.
    training:
      epochs: 14
      label_smoothing: 0.05
      weight_decay: 0.02

evaluation:
  rotation_seeds: [1, 2, 3] # One rotated test set for each, with a Haar rotation per image.

latency:
  threads: 1
  repeats: 1000 # Timed calls of each model, or as many as fit in 30 seconds.

analysis: # Both use the validation set.
  audit_images: 120 # For equivariance errors.
  lens_images: 1000 # For accuracy by tilt and by degree.

publish:
  bucket: null # hf://buckets/NAMESPACE/NAME/PREFIX. Nothing is published until this is set.
  private: true # Creates a private bucket, and refuses a public one.
  pictures: null # Whether a picture of your inputs may leave the machine. null: for MNIST only.
  timeout_seconds: 300

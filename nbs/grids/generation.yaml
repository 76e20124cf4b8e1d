# The paper's generation grid: 84 runs. A latent is no longer than the 256 events, and no
# wider than their 256 numbers, which leaves fewer than five shapes of the larger sizes.
#   ehr-nb sweep generation OUT data=FOLDER
experiment: generate
fixed: {preset: paper}
grid:
  seed: [0, 1]
  latent: [
    [16, 256], [32, 128], [64, 64], [128, 32], [256, 16],
    [32, 256], [64, 128], [128, 64], [256, 32],
    [64, 256], [128, 128], [256, 64],
    [128, 256], [256, 128],
  ]
combinations:
  - {encoder: cnn, decoder: cnn}
  - {encoder: transformer, decoder: cnn}
  - {encoder: transformer, decoder: transformer}

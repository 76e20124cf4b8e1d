# The paper's reconstruction grid: 450 runs.
#   ehr-nb sweep reconstruction OUT data=FOLDER
experiment: reconstruct
fixed: {preset: paper}
grid:
  seed: [0, 1, 2]
  latent: [
    [4, 64], [8, 32], [16, 16], [32, 8], [64, 4],
    [8, 64], [16, 32], [32, 16], [64, 8], [128, 4],
    [8, 128], [16, 64], [32, 32], [64, 16], [128, 8],
    [16, 128], [32, 64], [64, 32], [128, 16], [256, 8],
    [16, 256], [32, 128], [64, 64], [128, 32], [256, 16],
  ]
  structure: [hierarchical, flat]
combinations:
  - {encoder: cnn, decoder: cnn}
  - {encoder: transformer, decoder: cnn}
  - {encoder: transformer, decoder: transformer}

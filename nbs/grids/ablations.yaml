# The paper's three ablations, of pooling, decoding and the classifier: 33 runs.
#   ehr-nb sweep ablations OUT data=FOLDER
experiment: predict
fixed: {preset: paper, encoder: transformer}
grid: {seed: [0, 1, 2]}
combinations:
  - {pooling: narrow, latent: [256, 8]}
  - {pooling: cls, latent: [1, 256]}
  - {pooling: cls, latent: [8, 256]}
  - {pooling: mean, latent: [1, 256]}
  - {pooling: mean, latent: [1, 2048]}
---
experiment: reconstruct
fixed: {preset: paper, encoder: transformer, decoder: transformer, latent: [256, 8]}
grid:
  seed: [0, 1, 2]
  decoding: [placeholders, autoregressive, unpooled, joined]
---
experiment: predict
fixed: {preset: paper, pooling: narrow, latent: [256, 8]}
grid:
  seed: [0, 1, 2]
  classifier: [transformer, mlp]

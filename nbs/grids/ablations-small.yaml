# The three ablations for two cores: 22 runs of one epoch, on each stay's last 64 events.
#   ehr-nb sweep ablations-small OUT data=FOLDER
experiment: predict
fixed: {preset: small, width: 32, event_shape: [4, 8], max_events: 64, event_tokens: 32, epochs: 1, encoder: transformer, baseline: false}
grid: {seed: [0, 1]}
combinations:
  - {pooling: narrow, latent: [64, 4]}
  - {pooling: cls, latent: [1, 32]}
  - {pooling: cls, latent: [8, 32]}
  - {pooling: mean, latent: [1, 32]}
  - {pooling: mean, latent: [1, 256]}
---
experiment: reconstruct
fixed: {preset: small, width: 32, event_shape: [4, 8], max_events: 64, event_tokens: 32, epochs: 1, encoder: transformer, decoder: transformer, latent: [64, 4]}
grid:
  seed: [0, 1]
  decoding: [placeholders, autoregressive, unpooled, joined]
---
experiment: predict
fixed: {preset: small, width: 32, event_shape: [4, 8], max_events: 64, event_tokens: 32, epochs: 1, pooling: narrow, latent: [64, 4], baseline: false}
grid:
  seed: [0, 1]
  classifier: [transformer, mlp]

# The three ablations for two cores: 22 runs of one epoch, on each stay's last 32 events.
#   ehr-nb sweep ablations-small OUT data=FOLDER
experiment: predict
fixed: {model: text, preset: small, width: 32, event_shape: [4, 16], max_events: 32, event_tokens: 32, epochs: 1, batch_size: 16, encoder: transformer, baseline: false}
grid: {seed: [0, 1]}
combinations:
  - {pooling: narrow, latent: [32, 8]}
  - {pooling: cls, latent: [1, 32]}
  - {pooling: cls, latent: [8, 32]}
  - {pooling: mean, latent: [1, 32]}
  - {pooling: mean, latent: [1, 256]}
---
experiment: reconstruct
fixed: {preset: small, width: 32, event_shape: [4, 16], max_events: 32, event_tokens: 32, epochs: 1, batch_size: 16, encoder: transformer, decoder: transformer, latent: [32, 8]}
grid:
  seed: [0, 1]
  decoding: [placeholders, autoregressive, unpooled, joined]
---
experiment: predict
fixed: {model: text, preset: small, width: 32, event_shape: [4, 16], max_events: 32, event_tokens: 32, epochs: 1, batch_size: 16, pooling: narrow, latent: [32, 8], baseline: false}
grid:
  seed: [0, 1]
  classifier: [transformer, mlp]

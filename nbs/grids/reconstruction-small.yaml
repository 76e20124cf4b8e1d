# Reconstruction for two cores: 24 runs of one epoch, on each stay's last 64 events.
#   ehr-nb sweep reconstruction-small OUT data=FOLDER
experiment: reconstruct
fixed:
  preset: small
  width: 32
  max_events: 64
  event_tokens: 32
  max_tokens: 1024
  epochs: 1
  learning_rate: 1e-3
grid:
  seed: [0, 1]
  latent: [[16, 16], [64, 4]]
  structure: [hierarchical, flat]
combinations:
  - {encoder: cnn, decoder: cnn}
  - {encoder: transformer, decoder: cnn}
  - {encoder: transformer, decoder: transformer}

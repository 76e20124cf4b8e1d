# Reconstruction for two cores: 24 runs of one epoch, on each stay's last 32 events.
#   ehr-nb sweep reconstruction-small OUT data=FOLDER
experiment: reconstruct
fixed:
  preset: small
  width: 32
  max_events: 32
  event_tokens: 32
  max_tokens: 512
  epochs: 1
  learning_rate: 1e-3
grid:
  seed: [0, 1]
  latent: [[8, 16], [32, 4]]
combinations:
  - {structure: hierarchical, encoder: cnn, decoder: cnn, event_shape: [4, 16]}
  - {structure: hierarchical, encoder: transformer, decoder: cnn, event_shape: [4, 16]}
  - {structure: hierarchical, encoder: transformer, decoder: transformer, event_shape: [4, 16]}
  - {structure: flat, encoder: cnn, decoder: cnn}
  - {structure: flat, encoder: transformer, decoder: cnn}
  - {structure: flat, encoder: transformer, decoder: transformer}

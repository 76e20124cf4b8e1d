# Prediction for two cores: 16 runs of two epochs, on each stay's last 32 events.
#   ehr-nb sweep prediction-small OUT data=FOLDER
experiment: predict
fixed:
  preset: small
  width: 32
  max_events: 32
  event_tokens: 32
  max_tokens: 512
  epochs: 2
  batch_size: 16
  model: text
  task: hospital_mortality
  baseline: false
grid:
  seed: [0, 1]
  latent: [[8, 16], [32, 4]]
combinations:
  - {structure: hierarchical, encoder: cnn, event_shape: [4, 16]}
  - {structure: hierarchical, encoder: transformer, event_shape: [4, 16]}
  - {structure: flat, encoder: cnn}
  - {structure: flat, encoder: transformer}

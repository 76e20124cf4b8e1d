# Prediction for two cores: 16 runs of three epochs, on each stay's last 64 events.
#   ehr-nb sweep prediction-small OUT data=FOLDER
experiment: predict
fixed:
  preset: small
  width: 32
  max_events: 64
  event_tokens: 32
  max_tokens: 1024
  epochs: 3
  pooling: narrow
  task: mortality
  baseline: false
grid:
  seed: [0, 1]
  latent: [[16, 16], [64, 4]]
  structure: [hierarchical, flat]
  encoder: [cnn, transformer]

# Generation for two cores: 12 runs of one epoch a stage, on each stay's last 32 events.
#   ehr-nb sweep generation-small OUT data=FOLDER
experiment: generate
fixed:
  preset: small
  codes: learned
  width: 32
  max_events: 32
  event_tokens: 32
  event_shape: [4, 16]
  epochs: 1
  batch_size: 16
  learning_rate: 1e-3
  n: 100
grid:
  seed: [0, 1]
  latent: [[16, 16], [32, 32]]
combinations:
  - {encoder: cnn, decoder: cnn}
  - {encoder: transformer, decoder: cnn}
  - {encoder: transformer, decoder: transformer}

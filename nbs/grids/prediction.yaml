# The paper's prediction grid: 1,800 runs. Add task=LABEL to run one label's 300.
#   ehr-nb sweep prediction OUT data=FOLDER
experiment: predict
fixed: {preset: paper}
grid:
  seed: [0, 1, 2]
  task: [mortality, los3, los7, final_acuity, imminent_discharge, diagnosis]
  latent: [
    [4, 64], [8, 32], [16, 16], [32, 8], [64, 4],
    [8, 64], [16, 32], [32, 16], [64, 8], [128, 4],
    [8, 128], [16, 64], [32, 32], [64, 16], [128, 8],
    [16, 128], [32, 64], [64, 32], [128, 16], [256, 8],
    [16, 256], [32, 128], [64, 64], [128, 32], [256, 16],
  ]
  structure: [hierarchical, flat]
  encoder: [cnn, transformer]

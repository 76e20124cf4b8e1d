# Point scores for two cores: 8 runs, each with a small search of the three strategies.
#   ehr-nb sweep fedscore-small OUT data=TABLE.csv outcome=COLUMN site=COLUMN
experiment: fedscore
fixed: {grid: small}
grid:
  seed: [0, 1]
  preset: [paper, default]
  n_variables: [3, 6]

# Point scores: 40 runs, each of which searches the paper's 4,158 settings of three strategies.
#   ehr-nb sweep fedscore OUT data=TABLE.csv outcome=COLUMN site=COLUMN
experiment: fedscore
fixed: {grid: paper}
grid:
  seed: [0, 1, 2, 3, 4]
  preset: [paper, default]
  n_variables: [3, 4, 5, 6]

# yaml-language-server: $schema=../schemas/pipeline.schema.json
# Do the arms differ, and change differently? The subject is the unit of every test.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/statistics

# These would also be found by their names.
design: {subject: subject, visit: visit, group: arm, batch: site}

# A few populations chosen beforehand cost far less power than every cluster.
labels:
  planned:
    phenotypes:
      table:
        Activated CD8: CD3+ CD8+ CD38+ HLA-DR+
        Other T: CD3+
        Not T: CD3-

metrics: [emd]

statistics:
  reference: placebo
  baseline: baseline
  # Adjusted for, besides the batch. Adding `arm` would adjust the outcome's comparisons for it.
  covariates: [age]
  # Predicted from the baseline visit, inside folds that keep subjects whole.
  outcome: response
  classifiers: [threshold, forest]

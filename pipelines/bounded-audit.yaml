# yaml-language-server: $schema=../schemas/pipeline.schema.json
# A class-stratified bounded sample, audited against every event, and folds that keep subjects whole.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/bounded-audit

# The classes that the draw is stratified by.
labels:
  lineages:
    phenotypes:
      table: {T: CD3+, B: CD19+, Monocytes: CD14+, NK: CD56+, Other: CD3-}

metrics: [emd]

audit:
  # The chance that an honest bounded sample fails, however many samples it has.
  false_alarms: 0.01
  # Frozen in the lake on the first run. `cytolake audit lake` checks them again at any time.
  bounded:
    b1k: {budget: 1000, minimum: 25}
  splits:
    study: {test: 0.33, folds: 2}

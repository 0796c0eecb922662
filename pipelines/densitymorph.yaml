# yaml-language-server: $schema=../schemas/pipeline.schema.json
# DensityMorph on a spectral map of the markers, with explanatory components (Feher 2021).

sources: simulated/fcs
samples: simulated/samples.csv
out: out/densitymorph

prepare:
  # Subtract each event's mean over markers, and keep four principal axes.
  sma: 4

metrics:
  densitymorph:
    # The distance grows with this number, so one serves the whole study.
    events: 2000

explain:
  axes: 5
  permutations: 999

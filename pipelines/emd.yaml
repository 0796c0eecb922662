# yaml-language-server: $schema=../schemas/pipeline.schema.json
# A quick screen, one marker at a time (CytoMDS). The report names each outlier's markers.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/emd

prepare:
  # Scatter joins when it is named, on a scale that makes it comparable.
  markers: [CD3, CD4, CD8, CD14, CD19, CD45, CD56, FSC-A, SSC-A]
  transform: {name: arcsinh, cofactor: 150}

metrics: [emd]

# List outliers here once you know that the cause is technical.
exclude: []

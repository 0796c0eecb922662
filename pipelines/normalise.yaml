# yaml-language-server: $schema=../schemas/pipeline.schema.json
# Quality control, then batch normalisation after CytoNorm. The report shows before and after.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/normalise

# Clogs, margins and doublets are masked by default. This also drops dead cells.
quality:
  gate:
    rectangle: {Viability: [null, 0.5]}

normalise:
  batch: site
  # With a specimen that was run in every batch, add `controls: role == 'reference'`.
  # Without one, each batch is measured on its own samples, so the arms must be spread over them.
  protect: [arm, visit]

metrics: [emd, sinkhorn]

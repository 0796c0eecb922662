# yaml-language-server: $schema=../schemas/pipeline.schema.json
# The two-level bone-marrow atlas of Niño-López et al. (2025), on a cohort with a planted clone.

sources: simulated-marrow/fcs
samples: simulated-marrow/samples.csv
out: out/marrow-atlas
lake: lake-marrow

labels:
  marrow:
    atlas:
      # Fitted once to these samples and frozen; every cell of every sample is then labelled.
      reference: group == 'recovered'
      markers: [CD10, CD19, CD20, CD34, CD45, SSC-A]
      levels:
        # Rules name the clusters, in this order, by their mean intensities.
        - standardise: true
          names: {B: high CD19, myeloid: highest CD66, erythroblast: lowest CD45, monocyte/T: rest}
        - within: B
          neighbours: 200
          eps: 0.6
          min_samples: 70
          names: {mature: falling CD45, transition: falling CD45, pro-B/pre-B: falling CD45}

metrics: [emd, ged]

# yaml-language-server: $schema=../schemas/pipeline.schema.json
# Optimal transport between samples: the Sinkhorn divergence, beside the exact distance.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/sinkhorn

# Compare like with like: one visit of each subject.
where: "visit == 'week 12'"

metrics:
  sinkhorn:
    # Each sample is this many weighted k-means centres, toward which all of its events count.
    centres: 256
    # The blur, in squared units of the prepared scale. Left out, it is 5% of the mean cost.
    epsilon: 0.02
  wasserstein:

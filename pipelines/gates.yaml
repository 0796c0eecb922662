# yaml-language-server: $schema=../schemas/pipeline.schema.json
# Typed gates. `gates: trial.wsp` reads a FlowJo workspace instead, and an .xml file Gating-ML 2.0.

sources: simulated/fcs
samples: simulated/samples.csv
out: out/gates

labels:
  gates:
    gates:
      gates:
        - name: Cells
          units: linear
          polygon: {FSC-A: [40000, 200000, 200000, 40000], SSC-A: [2000, 2000, 150000, 60000]}
        # Without `units`, limits are on the prepared scale. The report draws every gate.
        - name: T cells
          parent: Cells
          rectangle: {CD3: [0.45, null], CD19: [null, 0.5]}
        - parent: T cells
          quadrants: {CD4: 0.5, CD8: 0.5}

# The distances, the map and the graphs are of these cells alone.
population: T cells
metrics: [sinkhorn, ged]

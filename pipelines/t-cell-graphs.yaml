# yaml-language-server: $schema=../schemas/pipeline.schema.json
# The 13-population T-cell analysis of Shemonti et al. (2025, doi:10.1101/2025.08.19.670604).

sources: simulated/fcs
samples: simulated/samples.csv
out: out/t-cell-graphs

labels:
  cleanup:
    phenotypes:
      table: {Live CD45+: Viability- CD45+}
  t-cells:
    within: Live CD45+
    phenotypes:
      # The first match wins. Thresholds are suggested from pooled events; to set your own, add
      # `thresholds: {CD3: 0.45}`, and `overrides: {S001_baseline: {CD3: 0.4}}` for single samples.
      table:
        NK: CD3- CD56+
        NKT: CD3+ CD56+
        Treg: CD3+ CD56- CD4+ CD8- FoxP3+
        CD4 naive: CD3+ CD56- CD4+ CD8- FoxP3- CCR7+ CD45RA+
        CD4 CM: CD3+ CD56- CD4+ CD8- FoxP3- CCR7+ CD45RA-
        CD4 EM: CD3+ CD56- CD4+ CD8- FoxP3- CCR7- CD45RA-
        CD4 EMRA: CD3+ CD56- CD4+ CD8- FoxP3- CCR7- CD45RA+
        CD8 naive: CD3+ CD56- CD4- CD8+ CCR7+ CD45RA+
        CD8 CM: CD3+ CD56- CD4- CD8+ CCR7+ CD45RA-
        CD8 EM: CD3+ CD56- CD4- CD8+ CCR7- CD45RA-
        CD8 EMRA: CD3+ CD56- CD4- CD8+ CCR7- CD45RA+
        Other CD3+: CD3+ CD56-
        Other CD3-: CD3- CD56-

population: Live CD45+

metrics:
  ged:
    # `recipe: paper` measures edges as the paper does; docs/graphs.md says why it is no default.
    edges:
      - [Other CD3-, NK]
      - [NK, NKT]
      - [NKT, Other CD3+]
      - [Other CD3+, CD4 naive]
      - [Other CD3+, CD8 naive]
      - [CD4 naive, Treg]
      - [CD4 naive, CD4 CM]
      - [CD4 naive, CD4 EM]
      - [CD4 naive, CD4 EMRA]
      - [CD8 naive, CD8 CM]
      - [CD8 naive, CD8 EM]
      - [CD8 naive, CD8 EMRA]

graphs:
  baseline: baseline

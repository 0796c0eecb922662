# yaml-language-server: $schema=../schemas/pipeline.schema.json
# The AML example of Shemonti et al. (2025, doi:10.1101/2025.08.19.670604), by its own recipe.

sources: simulated-aml/fcs
samples: simulated-aml/samples.csv
out: out/aml-graphs
lake: lake-aml

labels:
  marrow:
    phenotypes:
      # Granulocytes match none of these, and are counted as unmatched.
      table:
        Blasts: CD34+ CD117+ HLA-DR+ CD38+
        Monocytes: CD34- CD117- HLA-DR+ CD38+ CD45+
        Lymphocytes: CD34- CD117- HLA-DR- CD38- CD45+

metrics:
  ged:
    recipe: paper
    # The minimum spanning tree of the phenotypes.
    edges: tree

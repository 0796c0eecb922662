"""A data lake and cohort-scale analysis for flow and mass cytometry."""

"""Phenotype tables that fit the simulated cohorts, after Shemonti et al. (2025)."""

_MEMORY = {
    "naive": "CCR7+ CD45RA+",
    "CM": "CCR7+ CD45RA-",
    "EM": "CCR7- CD45RA-",
    "EMRA": "CCR7- CD45RA+",
}
T_CELLS = {
    "NK": "CD3- CD56+",
    "NKT": "CD3+ CD56+",
    "Treg": "CD3+ CD56- CD4+ CD8- FoxP3+",
    **{f"CD4 {name}": f"CD3+ CD56- CD4+ CD8- FoxP3- {signs}" for name, signs in _MEMORY.items()},
    **{f"CD8 {name}": f"CD3+ CD56- CD4- CD8+ {signs}" for name, signs in _MEMORY.items()},
    "Other CD3+": "CD3+ CD56-",
    "Other CD3-": "CD3- CD56-",
}
EXPERT_EDGES = [
    ("Other CD3-", "NK"),
    ("NK", "NKT"),
    ("NKT", "Other CD3+"),
    ("Other CD3+", "CD4 naive"),
    ("Other CD3+", "CD8 naive"),
    ("CD4 naive", "Treg"),
    *((f"{t} naive", f"{t} {name}") for t in ("CD4", "CD8") for name in ("CM", "EM", "EMRA")),
]
MARROW = {
    "Blasts": "CD34+ CD117+ HLA-DR+ CD38+",
    "Monocytes": "CD34- CD117- HLA-DR+ CD38+ CD45+",
    "Lymphocytes": "CD34- CD117- HLA-DR- CD38- CD45+",
}

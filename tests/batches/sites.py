"""Small simulated studies whose batch effects and group differences are known."""

import numpy as np
import pandas as pd

import cytolake as cl

MARKERS = ["CD3", "CD4", "CD19"]
CENTRES = np.array([(5.0, 5, 1), (5, 1, 1), (1, 1, 5)])
SHIFTS = {"A": 0.0, "B": 0.6, "C": -0.45, "D": 0.9}
EFFECT = 0.5
"""Added to CD4 in the first population of treated samples."""


def cells(seed, site, arm="placebo", events=900):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(3, events, p=(0.5, 0.3, 0.2))
    values = CENTRES[kinds] + rng.normal(0, 0.3, (events, 3))
    values[kinds == 0, 1] += EFFECT * (arm == "treated")
    # Bright cells move and dim ones do not, as with a change of gain.
    return pd.DataFrame(values + SHIFTS[site] * (CENTRES[kinds] > 3), columns=MARKERS)


class Study:
    def __init__(self, folder):
        self.folder, self.rows = folder, {}
        folder.mkdir(exist_ok=True)

    def add(self, name, frame, **row):
        frame.to_parquet(self.folder / f"{name}.parquet")
        self.rows[name] = {"file": f"{name}.parquet", **row}
        return self

    def site(self, site, placebo=2, treated=2, prefix="", **row):
        for n, arm in enumerate(["placebo"] * placebo + ["treated"] * treated):
            frame = cells([ord(site), n], site, arm)
            self.add(f"{prefix}{site}{n}", frame, **{"site": site, "arm": arm, **row})
        return self

    def control(self, site, role="reference", frame=None):
        frame = cells([ord(site), 99], site, events=3000) if frame is None else frame
        return self.add(f"anchor{site}", frame, site=site, role=role)

    def lake(self):
        pd.DataFrame(self.rows.values()).to_csv(self.folder / "sheet.csv", index=False)
        lake = cl.Lake(self.folder / "lake")
        files = [self.folder / row["file"] for row in self.rows.values()]
        lake.ingest(files, samples=self.folder / "sheet.csv")
        return lake

    def cohort(self, *where, **options):
        plain = {"transform": "none", "stored_values": "unchecked"}
        return self.lake().cohort(*where, **{"markers": MARKERS, **plain, **options})


def values(cohort, name):
    return np.concatenate([block.values for block in cohort.members[name].open().all_blocks()])


def bright(cohort, name, marker="CD4"):
    column = values(cohort, name)[:, cohort.markers.index(marker)]
    return np.median(column[column > 3])


def levels(cohort, marker="CD4"):
    """The mean brightness of positive cells, by site and arm."""
    table = cohort.samples.assign(level=[bright(cohort, name, marker) for name in cohort.members])
    return table.pivot_table("level", "site", "arm")

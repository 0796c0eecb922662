"""The templates' variables for the sections that every study has, or None for an empty one."""

import io
from collections import defaultdict
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from cytolake.notes import Omission
from cytolake.ordination import explanatory, outlying
from cytolake.report import summary
from cytolake.report.figures import arrows, coexpression, heatmap, samples
from cytolake.report.figures.colours import colouring
from cytolake.report.study import Study
from cytolake.report.wording import KINDS

Context = dict[str, Any]
_MENUS = {"population": "{}: share", "U1": "{}: share positive", "U2": "{}: brightness"}


def omitted(study: Study) -> Context:
    """Omissions by kind, problems first."""
    groups: dict[tuple[bool, str], list[Omission]] = defaultdict(list)
    for omission in sorted(study.omissions, key=lambda omission: not omission.problem):
        groups[omission.problem, omission.kind].append(omission)
    return {"groups": groups.values()}


def sample_map(study: Study) -> Context | None:
    if not study.maps:
        return None
    design, sheet = study.design, study.samples
    columns = dict.fromkeys([*_telling_columns(study), *sheet.columns.drop("events"), "events"])
    menus = {KINDS["covariate"]: {name: sheet[name] for name in columns}}
    for kind, title in _MENUS.items():
        if kind in study.quantities:
            table = study.quantities[kind].reindex(sheet.index)
            menus[KINDS[kind]] = {
                title.format(name): table[name].rename(title.format(name)) for name in table
            }
    return {
        "menus": menus,
        "subjects": summary.subject_count(study),
        "shared": {
            "rows": samples.sample_rows(sheet, design),
            "colourings": [
                vars(colouring(values, design))
                for menu in menus.values()
                for values in menu.values()
            ],
        },
        "maps": {
            metric: [
                samples.bare_map(space, sheet, design=design, axes=axes)
                for axes in _planes(space.sizes["axis"])
            ]
            for metric, space in study.maps.items()
        },
    }


def _telling_columns(study: Study) -> list[str]:
    """The design's columns to colour by, those that the first map follows ahead of the others."""
    design = study.design
    names = [name for name in (design.group, design.batch, design.visit) if name]
    if not study.components:
        return names
    table = next(iter(study.components.values()))
    linked = table[(table["kind"] == "covariate") & (table["q"] <= explanatory.SIGNIFICANT)]
    return sorted(names, key=lambda name: name not in set(linked["quantity"]))


def _planes(axes: int) -> list[tuple[str, str]]:
    """Two views of a map. The second repeats what it must of the first where axes run out."""
    last = min(max(axes, 2), 4)
    return [("LSC1", "LSC2"), (f"LSC{last - 1}", f"LSC{last}")]


def explained(study: Study) -> Context | None:
    tested = {metric: table for metric, table in study.components.items() if table["q"].count()}
    if not tested:
        return None
    kinds = [kind for kind in KINDS if any(kind in set(table["kind"]) for table in tested.values())]
    # Marker pairs need the colours for their modules.
    colour = next((study.samples[name] for name in _telling_columns(study)), None)
    return {
        "kinds": kinds,
        "views": {
            metric: {
                kind: {
                    "figure": arrows.explanatory_arrows(
                        study.maps[metric],
                        table,
                        kind=kind,
                        colour=None if kind == "U3" else colour,
                    ),
                    "rows": arrows.strongest(table, kind).head(arrows.ARROWS).to_dict("records"),
                }
                for kind in kinds
            }
            for metric, table in tested.items()
        },
        "significant": explanatory.SIGNIFICANT,
    }


def coexpressed(study: Study) -> Context | None:
    if "U3" not in study.quantities:
        return None
    return {
        "boxes": coexpression.log_odds_boxes(study.quantities),
        "pairs": study.quantities["U3"].shape[1],
        "shown": coexpression.PAIRS,
        "angle": explanatory.MODULE_ANGLE,
        "modules": {metric: _modules(table) for metric, table in study.components.items()},
    }


def _modules(table: pd.DataFrame) -> list[Context]:
    modules = []
    for number, pairs in table.sort_values("r2", ascending=False).groupby("module"):
        direction = pairs.filter(regex=r"^LSC\d+$").mean()
        leading = direction.abs().nlargest(2)
        sides = [
            f"{'high' if direction[axis] > 0 else 'low'} {axis}"
            for axis in leading.index[leading > leading.max() / 2]
        ]
        modules.append(
            {
                "number": number,
                "pairs": list(pairs["quantity"]),
                "towards": ", ".join(sides),
                "r2": pairs["r2"].median(),
            }
        )
    return modules


def distances(study: Study) -> Context | None:
    heatmaps = {
        metric: heatmap.distance_heatmap(d, study.samples, design=study.design)
        for metric, d in study.distances.items()
        if d.sizes["sample"] > 1
    }
    return {"heatmaps": heatmaps, "cells": heatmap.CELLS} if heatmaps else None


def outliers(study: Study) -> Context | None:
    if study.outliers.empty:
        return None
    worst = study.outliers.sort_values("score", ascending=False, kind="stable")
    flagged = {
        str(sample): rows.to_dict("records") for sample, rows in worst.groupby("sample", sort=False)
    }
    return {
        "flagged": flagged,
        "exclude": [*(study.pipeline.get("exclude") or []), *flagged],
        "least": outlying.MIN_SCORE,
    }


def methods(study: Study) -> Context:
    settings = io.StringIO()
    yaml = YAML(typ="safe")
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(study.pipeline, settings)
    return {
        "settings": settings.getvalue(),
        "quality": {
            metric: {
                "typical": summary.typical_distance(d),
                "floor": summary.noise_floor(d),
                "unconverged": summary.unconverged_pairs(d),
            }
            for metric, d in study.distances.items()
        },
    }

"""The JSON Schemas, generated from the models. `make schemas` writes them to `schemas/`."""

import json
import sys
from pathlib import Path

from cytolake.audit import LakeAudit
from cytolake.pipeline.provenance import Provenance
from cytolake.pipeline.spec import Pipeline
from cytolake.settings import Settings

_MODELS: dict[str, type[Settings]] = {
    "audit": LakeAudit,
    "pipeline": Pipeline,
    "provenance": Provenance,
}


def schemas() -> dict[str, str]:
    """The text of each schema, by its file's name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | model.model_json_schema(), indent=1) + "\n"
        for name, model in _MODELS.items()
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        (Path(sys.argv[1]) / name).write_text(text, encoding="utf-8")

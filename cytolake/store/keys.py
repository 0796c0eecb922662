"""Content keys."""

import hashlib
import json


def digest(*parts: object) -> str:
    """128 bits, as hex, that depend on the JSON form of the parts and on nothing else."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

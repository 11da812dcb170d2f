"""The hashes that identify stages and detect damaged files."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

# Stored files use other names for these fields.
_STORED_NAMES = {"env_config": "world", "validation_env_config": "validation_world"}


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(value: Any) -> str:
    return checksum(json.dumps(value, sort_keys=True).encode())[:16]


def as_record(recipe: Any) -> dict[str, Any]:
    """Return a recipe or a cell as plain data, as policy files and summaries store it."""
    return {_STORED_NAMES.get(name, name): value for name, value in asdict(recipe).items()}

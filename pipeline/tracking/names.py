"""Escaping users' own names, such as the condition `dr+wind`, so that MLflow accepts them as keys."""

import re

from aerograsp.pipeline.core.digests import digest_of

_MAX_KEY_LENGTH = 250


def parameter_key(name: str) -> str:
    """Write each character that MLflow refuses as its code between underscores: `dr_2B_wind`."""
    key = re.sub(r"[^\w.\- ]", lambda match: f"_{ord(match[0]):X}_", name)
    if len(key) <= _MAX_KEY_LENGTH:
        return key
    digest = digest_of(name)
    return f"{key[: _MAX_KEY_LENGTH - len(digest) - 1]}_{digest}"

"""Users' own names, such as the condition `dr+wind`, in a form that MLflow takes as a parameter's key."""

import re

from aerograsp.pipeline.core.digests import digest_of

_LONGEST = 250


def parameter_key(name: str) -> str:
    """Write each character that MLflow refuses as its code between underscores: `dr_2B_wind`."""
    key = re.sub(r"[^\w.\- ]", lambda found: f"_{ord(found[0]):X}_", name)
    if len(key) <= _LONGEST:
        return key
    digest = digest_of(name)
    return f"{key[: _LONGEST - len(digest) - 1]}_{digest}"

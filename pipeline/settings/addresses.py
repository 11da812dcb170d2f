"""Parsing the S3 form of the `storage` setting: s3://BUCKET/PREFIX?endpoint=URL."""

import re

from aerograsp.pipeline.core.errors import BadInput, require

_BUCKET = re.compile(
    r"(?i:s3)://(?P<name>[a-z0-9][a-z0-9.-]+)(?:/(?P<prefix>[^?]*))?"
    r"(?:\?endpoint=(?P<endpoint>https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[\w./-]*)?))?"
)

MLFLOW_SCHEMES = ("runs:/", "models:/")


def is_address(name: str) -> bool:
    """Return whether the name is an address, such as `s3://...` or `models:/...`, and not a path."""
    return bool(re.match(r"\s*\w+:/", name))


def bucket_address(storage: str | None) -> tuple[str, str, str | None] | None:
    """Return the bucket, the prefix with its trailing slash, and the endpoint. Return None for a folder."""
    if not storage or not is_address(storage):
        return None
    if not (match := _BUCKET.fullmatch(storage.strip())):
        # The text is not shown, since a key or a password may be what is wrong with it.
        raise BadInput(
            "storage must be a folder or s3://BUCKET/PREFIX, with an optional ?endpoint=http://HOST:PORT."
            " Keys belong in the environment or in ~/.aws"
        )
    folders = [part for part in (match["prefix"] or "").split("/") if part]
    require(not {".", ".."} & set(folders), "storage's prefix must not contain . or ..")
    return match["name"], "".join(f"{part}/" for part in folders), match["endpoint"]

"""The `storage` setting's form for S3: s3://BUCKET/PREFIX?endpoint=URL."""

import re

from aerograsp.pipeline.core.errors import BadInput, require

_BUCKET = re.compile(
    r"(?i:s3)://(?P<name>[a-z0-9][a-z0-9.-]+)(?:/(?P<prefix>[^?]*))?"
    r"(?:\?endpoint=(?P<endpoint>https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[\w./-]*)?))?"
)


def is_address(name: str) -> bool:
    """As `s3://...` and `models:/...` are, and a path is not."""
    return bool(re.match(r"\s*\w+:/", name))


def bucket_address(storage: str | None) -> tuple[str, str, str | None] | None:
    """The bucket, the prefix with its last slash, and the endpoint. None for a folder."""
    if not storage or not is_address(storage):
        return None
    if not (found := _BUCKET.fullmatch(storage.strip())):
        # The text is not shown, since a key or a password may be what is wrong with it.
        raise BadInput(
            "storage must be a folder or s3://BUCKET/PREFIX, with an optional ?endpoint=http://HOST:PORT."
            " Keys belong in the environment or in ~/.aws"
        )
    folders = [part for part in (found["prefix"] or "").split("/") if part]
    require(not {".", ".."} & set(folders), "storage's prefix must not hold . or ..")
    return found["name"], "".join(f"{part}/" for part in folders), found["endpoint"]

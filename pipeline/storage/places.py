"""The storages that the settings name."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.paths import writable_folder
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.schema import Locations

from .base import Storage
from .folder import Folder
from .out_folder import OutFolder


def open_storage(locations: Locations) -> Storage:
    """A mistyped address fails here and now. Only later outages are waited out."""
    if not (address := bucket_address(locations.storage)):
        key = "storage" if locations.storage else "home"
        return Folder(writable_folder(key, locations.storage or locations.home))
    return _bucket(address, locations.patience_s)


@cache
def _bucket(address: tuple[str, str, str | None], patience_s: float) -> Storage:
    from .bucket import Bucket  # only those who use S3 wait for boto3's import

    bucket = Bucket(*address)
    bucket.names("no such folder")
    return replace(bucket, patience_s=patience_s)


def open_out(locations: Locations, name: str) -> Storage:
    """For what a command hands to its user: `out`, or a folder of this name in the storage."""
    if locations.out:
        return local_out(locations, name)
    out = open_storage(locations).within(results_key(build_info().job or name))
    return replace(out, checksums=False) if isinstance(out, Folder) else out


def local_out(locations: Locations, name: str) -> Folder:
    """As `open_out`, for the commands that need no storage: `out`, or a folder in the home."""
    if locations.out:
        return OutFolder(writable_folder("out", locations.out), overwrite=locations.overwrite)
    return Folder(writable_folder("home", str(Path(locations.home, results_key(name)))), checksums=False)


def results_key(name: str) -> str:
    return f"results/{name}"

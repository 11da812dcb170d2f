"""Opening the storage and the output folder that the settings name."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.paths import user_path, writable_folder
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.schema import Locations

from .base import Storage
from .folder import Folder
from .out_folder import OutFolder

NIGHTLY = "nightly"
"""The folder of a storage that holds the nightly runs. It has its own lock."""


def open_storage(locations: Locations) -> Storage:
    """Open the storage. A mistyped address fails at once, and only later outages are waited out."""
    if not bucket_address(locations.storage):
        writable_folder("storage" if locations.storage else "home", locations.storage or locations.home)
    return storage_to_read(locations)


def storage_to_read(locations: Locations) -> Storage:
    """Return the storage without creating it. A folder that is missing holds no file."""
    if address := bucket_address(locations.storage):
        return _bucket(address, locations.patience_s)
    return Folder(user_path(locations.storage or locations.home))


@cache
def _bucket(address: tuple[str, str, str | None], patience_s: float) -> Storage:
    from .bucket import Bucket  # imported here, so that only users of S3 wait for boto3

    bucket = Bucket(*address)
    bucket.names("no such folder")  # this request tests the address and the credentials
    return replace(bucket, patience_s=patience_s)


def open_out(locations: Locations, name: str) -> Storage:
    """Return the place for a command's results: `out`, or a folder of this name in the storage."""
    if locations.out:
        return local_out(locations, name)
    out = open_storage(locations).within(results_key(build_info().job or name))
    return replace(out, checksums=False) if isinstance(out, Folder) else out


def local_out(locations: Locations, name: str) -> Folder:
    """Return the results folder of a command that needs no storage: `out`, or a folder in the home."""
    if locations.out:
        return OutFolder(writable_folder("out", locations.out), overwrite=locations.overwrite)
    return Folder(writable_folder("home", str(Path(locations.home, results_key(name)))), checksums=False)


def results_key(name: str) -> str:
    return f"results/{name}"

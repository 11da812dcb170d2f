"""The storages that the settings name."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from aerograsp.pipeline.cluster.shipment import shipment
from aerograsp.pipeline.folders import writable_folder
from aerograsp.pipeline.settings.addresses import bucket_address
from aerograsp.pipeline.settings.schema import Settings

from .base import Storage
from .folder import Folder
from .out_folder import OutFolder


def open_storage(settings: Settings) -> Storage:
    """A mistyped address fails here and now. Only later outages are waited out."""
    if not (address := bucket_address(settings.storage)):
        key = "storage" if settings.storage else "home"
        return Folder(writable_folder(key, settings.storage or settings.home))
    return _bucket(address, settings.patience_s)


@cache
def _bucket(address: tuple[str, str, str | None], patience_s: float) -> Storage:
    from .bucket import Bucket  # only those who use S3 wait for boto3's import

    bucket = Bucket(*address)
    bucket.names("no such folder")
    return replace(bucket, patience_s=patience_s)


def open_out(settings: Settings, name: str) -> Storage:
    """For what a command hands to its user: `out`, or a folder of this name in the storage."""
    if settings.out:
        return local_out(settings, name)
    out = open_storage(settings).within(results_key(shipment().job or name))
    return replace(out, checksums=False) if isinstance(out, Folder) else out


def local_out(settings: Settings, name: str) -> Folder:
    """As `open_out`, for the commands that need no storage: `out`, or a folder in the home."""
    if settings.out:
        return OutFolder(writable_folder("out", settings.out), overwrite=settings.overwrite)
    return Folder(writable_folder("home", str(Path(settings.home, results_key(name)))), checksums=False)


def results_key(name: str) -> str:
    return f"results/{name}"

"""What RAY_ADDRESS asks for. This is read before Ray is imported."""

import os


def ray_address() -> str:
    """Empty for a private Ray on this machine."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    return "" if address == "local" else address


def takes_jobs() -> bool:
    """A dashboard's URL. Any other address is that of the head, for a driver on one of the nodes."""
    return ray_address().startswith(("http://", "https://"))

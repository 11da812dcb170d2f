"""Reading RAY_ADDRESS, which happens before Ray is imported."""

import os


def ray_address() -> str:
    """Return the cluster's address, or an empty string for a private Ray on this machine."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    return "" if address == "local" else address


def is_dashboard_address() -> bool:
    """Return whether the address is a dashboard's URL, to which a command is submitted as a Ray job.

    Any other address is that of the head, for a driver that runs on one of the nodes.
    """
    return ray_address().startswith(("http://", "https://"))

"""Reading and validating MLFLOW_TRACKING_URI."""

import os
import re

from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.errors import require, without_secrets


def server_uri(requested: str = "") -> str:
    """Return the MLflow server's URI, or an empty string if there is no server.

    A job or a driver requests a server without its password. If this node's MLFLOW_TRACKING_URI names the
    same server, that URI is returned, with the password.
    """
    local = os.environ.get("MLFLOW_TRACKING_URI", "").strip().rstrip("/")
    requested = requested or build_info().tracking_uri
    uri = requested if requested not in ("", without_secrets(local)) else local
    require(
        not uri or bool(re.fullmatch(r"https?://([^/?#\s]*@)?[^@\s]+", uri)),
        "MLFLOW_TRACKING_URI must be http://HOST:PORT or https://HOST, with any password in"
        " MLFLOW_TRACKING_PASSWORD. Unset it to keep the runs in home=",
    )
    require(
        bool(uri) or not build_info().job, "a job needs an MLflow server: set MLFLOW_TRACKING_URI on the head"
    )
    return uri

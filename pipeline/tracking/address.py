"""What MLFLOW_TRACKING_URI asks for."""

import os
import re

from aerograsp.pipeline.core.build_info import build_info
from aerograsp.pipeline.core.errors import require, without_secrets


def server_uri(wanted: str = "") -> str:
    """Empty if there is none. Of the server that a job or a driver wants, a node adds its own password."""
    own, wanted = (
        os.environ.get("MLFLOW_TRACKING_URI", "").strip().rstrip("/"),
        wanted or build_info().tracking_uri,
    )
    uri = wanted if wanted not in ("", without_secrets(own)) else own
    require(
        not uri or bool(re.fullmatch(r"https?://([^/?#\s]*@)?[^@\s]+", uri)),
        "MLFLOW_TRACKING_URI must be http://HOST:PORT or https://HOST, with any password in"
        " MLFLOW_TRACKING_PASSWORD. Unset it to keep the runs in home=",
    )
    require(
        bool(uri) or not build_info().job, "a job needs an MLflow server: set MLFLOW_TRACKING_URI on the head"
    )
    return uri

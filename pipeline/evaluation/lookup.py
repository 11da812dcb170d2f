"""Finding the policy that `policy=` names: a shipped one, a file, or an MLflow artifact."""

import os
import tempfile
from pathlib import Path

from aerograsp.pipeline.errors import BadInput
from aerograsp.pipeline.folders import user_path
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.policies.files import UnreadableFile, parse_policy, shipped_policies
from aerograsp.policies.policy import Policy

_MAX_BYTES = 100_000_000


def find_policy(settings: Settings) -> Policy:
    name, shipped = settings.policy, shipped_policies()
    if name.startswith("runs:/"):
        with tempfile.TemporaryDirectory() as folder:
            return _read(name, _download(name, user_path(settings.home), folder))
    path = shipped.get(name) or user_path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises at an overlong name)
        raise BadInput(
            f"no policy file {name!r}; choose from: {', '.join(shipped)}, a .safetensors file,"
            " runs:/RUN_ID/policy.safetensors"
        )
    return _read(name, path)


def _read(name: str, path: Path) -> Policy:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UnreadableFile(f"it is larger than the limit of {_MAX_BYTES} bytes")
        return parse_policy(path.read_bytes())[0]
    except (UnreadableFile, OSError) as error:
        raise BadInput(f"cannot use the policy {name!r}: {error}") from error


def _download(uri: str, home: Path, folder: str) -> Path:
    # MLflow takes seconds to import, which other policies need not wait for.
    from mlflow.artifacts import download_artifacts
    from mlflow.exceptions import MlflowException

    from aerograsp.pipeline.experiment.tracking import existing_store_uri

    try:
        return Path(download_artifacts(uri, dst_path=folder, tracking_uri=existing_store_uri(home)))
    except MlflowException as error:
        raise BadInput(f"cannot fetch the policy {uri!r}: {str(error).splitlines()[0]}") from error

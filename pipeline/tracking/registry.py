"""Policies as MLflow's registered models: one model for teachers and one for students."""

from mlflow.entities.model_registry import ModelVersion

from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.stages.stage import POLICY_FILE
from aerograsp.policies.files import parse_policy
from aerograsp.policies.pyfunc import MODEL_FILE, model_file

from .store import ALREADY_EXISTS, NOT_FOUND, MlflowStore, retried, suppress_codes

CHAMPION = "champion"
BASELINE_TAG = "baseline"
"""This tag of a model version names the baseline file in that version's run."""
_ADOPTED_EXPERIMENT = "adopted_policies"


def model_name(kind: str) -> str:
    return f"aerograsp-{kind}"


def version_uri(version: ModelVersion) -> str:
    return f"models:/{version.name}/{version.version}"


class Registry:
    """MLflow's model registry. A version is a set of weights, so identical weights add no new version."""

    def __init__(self, store: MlflowStore) -> None:
        self.store = store

    @retried
    def find(self, kind: str, weights: str) -> ModelVersion | None:
        query = f"name = '{model_name(kind)}' and tags.weights = '{weights}'"
        return next(iter(self.store.client.search_model_versions(query)), None)

    @retried
    def register(self, kind: str, weights: str, run_id: str, lineage: dict[str, str]) -> ModelVersion:
        """Register the policy file in a run as a pyfunc model, unless its weights are registered already."""
        if existing := self.find(kind, weights):
            return existing
        client = self.store.client
        with suppress_codes(ALREADY_EXISTS):
            client.create_registered_model(model_name(kind))
        self.store.put(run_id, MODEL_FILE, model_file(POLICY_FILE))
        source = client.get_run(run_id).info.artifact_uri
        return client.create_model_version(model_name(kind), source, run_id, lineage | {"weights": weights})

    @retried
    def adopt(self, kind: str, weights: str, file: bytes) -> ModelVersion:
        """Register a policy that was trained elsewhere, with a run to hold it."""
        run_id = self.store.find_or_create_run(_ADOPTED_EXPERIMENT, kind, {"weights": weights}).run_id
        self.store.put(run_id, POLICY_FILE, file)
        self.store.client.set_terminated(run_id)
        provenance = parse_policy(file)[1]
        lineage = {key: str(value) for key, value in provenance.items() if key in ("seed", "commit")}
        return self.register(kind, weights, run_id, lineage)

    @retried
    def resolve(self, uri: str) -> ModelVersion | None:
        """Return the version that `models:/NAME/NUMBER` or `models:/NAME@ALIAS` names, if it exists."""
        client, rest = self.store.client, uri.removeprefix("models:/")
        (name, at, alias), (model, _, number) = rest.partition("@"), rest.partition("/")
        if not (at or number.isdigit()):
            raise BadInput(f"{uri!r} must be models:/NAME/VERSION or models:/NAME@ALIAS")
        with suppress_codes(*NOT_FOUND):
            if at:
                return client.get_model_version_by_alias(name, alias)
            return client.get_model_version(model, number)
        return None

    def champion(self, kind: str) -> ModelVersion | None:
        return self.resolve(f"models:/{model_name(kind)}@{CHAMPION}")

    @retried
    def set_champion(self, version: ModelVersion, baseline_file: str) -> None:
        self.store.client.set_model_version_tag(version.name, version.version, BASELINE_TAG, baseline_file)
        self.store.client.set_registered_model_alias(version.name, CHAMPION, version.version)

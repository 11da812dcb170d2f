"""Finding the teacher that a student learnt from."""

from typing import Any

from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.core.paths import user_path
from aerograsp.pipeline.settings.schema import Locations
from aerograsp.policies.config import shipped_policies
from aerograsp.policies.files import file_weights_digest, weights_digest
from aerograsp.policies.networks.policy import Policy

from .lookup import read_policy_file

_SHIPPED_TEACHERS = {"student": "teacher", "generalist": "generalist_teacher", "carrier": "carrier_teacher"}


def find_teacher(name: str, student: Policy, provenance: dict[str, Any], locations: Locations) -> str:
    """Return the teacher's name for `policy=`. It may be shipped, beside the student's file or in MLflow."""

    def weights_of(policy_name: str) -> str:
        return file_weights_digest(read_policy_file(policy_name, locations))

    student_digest = weights_digest(student)
    for shipped_student, teacher in _SHIPPED_TEACHERS.items():
        if weights_of(shipped_student) == student_digest:
            return teacher
    wanted = provenance.get("parents", {}).get("teacher")
    beside = sorted(map(str, user_path(name).parent.glob("teacher*.safetensors")))
    for candidate in (*shipped_policies(), *beside):
        if weights_of(candidate) == wanted:
            return candidate
    from aerograsp.pipeline.tracking.registry import Registry, version_uri  # MLflow takes seconds to import.
    from aerograsp.pipeline.tracking.store import MlflowStore

    store = MlflowStore(locations)
    if store.exists and str(wanted).isalnum() and (version := Registry(store).find("teacher", str(wanted))):
        return version_uri(version)
    raise BadInput(
        f"the teacher of {name!r} is neither beside it nor in {store.name}; name one with init_teacher="
    )

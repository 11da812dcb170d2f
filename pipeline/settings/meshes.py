"""Loading the file that `object.mesh` names. Only a mesh imports this module, since trimesh loads slowly."""

import re
from pathlib import Path

from aerograsp.envs.objects.grasp_points import Ungraspable
from aerograsp.envs.objects.mesh_files import FORMATS, MAX_BYTES, METRES, UPRIGHT
from aerograsp.envs.objects.meshes import MeshObject, load_mesh
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.pipeline.core.display import status, with_elapsed_time
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .schema import ObjectSettings

_QUIET_S = 2.0  # Without a terminal, a mesh that is refused sooner gets only its one line of error.


def mesh_of(spec: ObjectSettings, opening_m: float) -> MeshObject:
    path = user_path(spec.mesh or "")
    suffix, name = Path(spec.mesh or "").suffix.lower(), f"the mesh {path}"
    require(suffix in FORMATS, f"{name} must end in one of {', '.join(FORMATS)}")
    require_choice("object.units", spec.units, METRES)
    require_choice("object.up", spec.up or "z", UPRIGHT)
    require(len(spec.grasp_point) in (0, 3), "object.grasp_point must be [x, y, z], in mesh coordinates")
    data = read_at_most(MAX_BYTES, path, name)
    try:
        mass = spec.mass or Cylinder().mass
        with status(with_elapsed_time(f"Preparing the mesh {Path(spec.mesh or '').name}"), _QUIET_S):
            return load_mesh(data, suffix, mass, spec.units, spec.up, tuple(spec.grasp_point), opening_m)
    except Ungraspable as error:
        suspect_up = not spec.up and re.search("across|tall", str(error)) and "object.up" not in str(error)
        raise BadInput(f"{name} {error}{'; is object.up right?' if suspect_up else ''}") from error

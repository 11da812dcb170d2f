"""The file that `object.mesh` names. trimesh is slow to import, so this is imported only for a mesh."""

import re
from pathlib import Path

from aerograsp.envs.objects.grasp_points import Ungraspable
from aerograsp.envs.objects.mesh_files import FORMATS, METRES, MOST_BYTES, UPRIGHT
from aerograsp.envs.objects.meshes import MeshObject, load_mesh
from aerograsp.envs.objects.primitives import Cylinder
from aerograsp.pipeline.core.errors import BadInput, require, require_choice
from aerograsp.pipeline.core.paths import read_at_most, user_path

from .schema import ObjectSettings


def mesh_of(wanted: ObjectSettings, opening_m: float) -> MeshObject:
    path = user_path(wanted.mesh or "")
    suffix, name = Path(wanted.mesh or "").suffix.lower(), f"the mesh {path}"
    require(suffix in FORMATS, f"{name} must end in one of {', '.join(FORMATS)}")
    require_choice("object.units", wanted.units, METRES)
    require_choice("object.up", wanted.up or "z", UPRIGHT)
    require(
        len(wanted.grasp_point) in (0, 3), "object.grasp_point must be [x, y, z], in the mesh's own numbers"
    )
    data = read_at_most(MOST_BYTES, path, name)
    try:
        mass = wanted.mass or Cylinder().mass
        return load_mesh(data, suffix, mass, wanted.units, wanted.up, tuple(wanted.grasp_point), opening_m)
    except Ungraspable as error:
        unsure = not wanted.up and re.search("across|tall", str(error)) and "object.up" not in str(error)
        raise BadInput(f"{name} {error}{'; is object.up right?' if unsure else ''}") from error

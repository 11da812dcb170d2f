"""Model variants: the scene is compiled for each item, so that a world can change object at a reset."""

import copy
import re
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from aerograsp.envs.utils.arrays import Array

from .object_model import ObjectModel
from .scene import OBJECT_MESH_PREFIX, shape_object


@dataclass(frozen=True)
class Variants:
    model: mujoco.MjModel
    """The model with the first item."""
    count: int
    fields: dict[str, Array]
    """The model's fields that depend on the item, with a row for each."""

    def per_item(self, name: str) -> Array:
        """Return a model field with a row for each item, whether or not it depends on the item."""
        return self.fields.get(name, np.array([getattr(self.model, name)] * self.count))

    def model_with(self, item: int) -> mujoco.MjModel:
        model = copy.copy(self.model) if self.fields else self.model
        for name, rows in self.fields.items():
            getattr(model, name)[:] = rows[item]
        return model

    def apply(self, batch: Batch, worlds: Array, items: Array) -> None:
        for name, rows in self.fields.items():
            batch.expand(name)[worlds] = rows[items]


def compile_variants(scene: mujoco.MjSpec, items: list[ObjectModel]) -> Variants:
    """Compile the scene for each item, so that MuJoCo computes its inertia, bounds and solver weights.

    The shared model holds every item's meshes, and a world chooses among them by its geoms' `dataid`.
    """
    distinct = list({id(item): item for item in items}.values())  # A source may repeat an item to weight it.
    if len(distinct) == 1:
        return Variants(_compile(scene), len(items), {})
    has_meshes = any(item.visual_mesh for item in distinct)
    names = [name for name in sorted(MODEL_FIELDS) if not name.startswith("opt.")]
    if has_meshes:  # These fields have rows for the meshes, and a model that holds them all keeps its own.
        names = [name for name in names if not re.search("bvh|^mesh_|^oct_|name|path", name)]
    rows, mesh_names = [], []
    for number, item in enumerate(distinct):
        for mesh in [mesh for mesh in scene.meshes if mesh.name.startswith(OBJECT_MESH_PREFIX)]:
            scene.delete(mesh)
        shape_object(scene, item, number)
        model = _compile(scene)
        rows.append({name: np.array(getattr(model, name)) for name in names})
        mesh_names.append({geom.id: geom.meshname for geom in scene.geoms if geom.meshname})

    for number, item in reversed(list(enumerate(distinct))):
        shape_object(scene, item, number)
    model = _compile(scene)
    if has_meshes:
        reach = max(_reach(model, row) for row in rows)
        _object_boxes(model)[:] = [0, 0, 0, reach, reach, reach]
    for row, by_geom in zip(rows, mesh_names, strict=True):
        row["geom_dataid"][list(by_geom)] = [model.mesh(name).id for name in by_geom.values()]
    by_item = {id(item): row for item, row in zip(distinct, rows, strict=True)}
    varying = [name for name in names if any(not np.array_equal(row[name], rows[0][name]) for row in rows)]
    return Variants(
        model, len(items), {name: np.array([by_item[id(item)][name] for item in items]) for name in varying}
    )


def _compile(scene: mujoco.MjSpec) -> mujoco.MjModel:
    model = scene.compile()
    # The order of the BVH's leaves varies and cannot be set per world, so all get the root's box.
    boxes = _object_boxes(model)
    boxes[:] = boxes[0]
    return model


def _object_boxes(model: mujoco.MjModel) -> Array:
    body = model.body("object").id
    return model.bvh_aabb[model.body_bvhadr[body] :][: model.body_bvhnum[body]]


def _reach(model: mujoco.MjModel, fields: dict[str, Array]) -> float:
    """Return a bound on how far an item's geoms reach from its centre of mass."""
    body = model.body("object").id
    geoms = model.geom_bodyid == body
    distances = np.linalg.norm(fields["geom_pos"][geoms] - fields["body_ipos"][body], axis=1)
    return float((distances + fields["geom_rbound"][geoms]).max())

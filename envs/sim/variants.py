"""Model variants: the scene is compiled for each item, so that a world can change object at a reset."""

import copy
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from aerograsp.envs.utils.arrays import Array

from .object_model import ObjectModel
from .scene import shape_object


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
    """Compile the scene for each item, so that MuJoCo computes its inertia, bounds and solver weights."""
    models = []
    for item in items:
        shape_object(scene, item)
        models.append(model := scene.compile())
        # The order of the BVH's leaves varies and cannot be set per world, so all get the root's box.
        body = model.body("object").id
        boxes = model.bvh_aabb[model.body_bvhadr[body] :][: model.body_bvhnum[body]]
        boxes[:] = boxes[0]
    names = sorted(name for name in MODEL_FIELDS if not name.startswith("opt."))
    fields = {name: np.array([getattr(model, name) for model in models]) for name in names}
    varying = {name: rows for name, rows in fields.items() if (rows != rows[0]).any()}
    return Variants(models[0], len(models), varying)

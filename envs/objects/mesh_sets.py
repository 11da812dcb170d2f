"""A set of meshes, which training may mix with other objects."""

from dataclasses import dataclass, replace

from aerograsp.envs.sim.object_model import ObjectModel, ObjectSource


@dataclass(frozen=True)
class MeshSet:
    meshes: dict[str, ObjectSource]
    """Each mesh, by the name that results give it."""
    others: ObjectSource | None = None
    mesh_share: float = 1.0
    """The share of episodes that draw a mesh, if there are other objects too."""

    def parts(self) -> list[ObjectSource]:
        return [*self.meshes.values(), *filter(None, [self.others])]

    def items(self) -> list[ObjectModel]:
        named = [replace(mesh.items()[0], name=name) for name, mesh in self.meshes.items()]
        if self.others is None:
            return named
        others = self.others.items()
        # Every item is equally likely, so the rarer kind is repeated.
        ratio = self.mesh_share / (1 - self.mesh_share) * len(others) / len(named)
        return others + named * round(ratio) if ratio >= 1 else others * round(1 / ratio) + named

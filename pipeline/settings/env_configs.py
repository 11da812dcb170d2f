"""The env configs that the settings describe. The robot, objects and plugins are read only once."""

from dataclasses import asdict, dataclass, replace
from typing import Self

from aerograsp.envs.config import EnvConfig, Rules, StartMix
from aerograsp.envs.mdp.observations import built_in_terms
from aerograsp.envs.mdp.resets import START_KINDS
from aerograsp.envs.mdp.task import Task
from aerograsp.envs.objects.mesh_sets import MeshSet
from aerograsp.envs.objects.primitives import Cylinder, RandomSolids, Solid
from aerograsp.envs.objects.procedural import Procedural
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.sim.object_model import ObjectSource
from aerograsp.envs.tasks import tasks_with

from .plugins import is_used, read_plugins
from .robots import chosen_robot
from .schema import ObjectSettings, Settings, TeacherStage


@dataclass(frozen=True)
class EnvConfigs:
    """A factory for the env config of any training stage or evaluation."""

    base: EnvConfig
    """The config that the others derive from. It has the training objects, the cameras and every plugin."""
    robot: Robot
    scored_objects: ObjectSource
    conditions: dict[str, Condition]
    scored_start: str = "normal"
    scored_clutter: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        robot_source, spec, plugins = (
            chosen_robot(settings.robot),
            settings.object,
            read_plugins(settings.plugins),
        )
        robot = Robot.of(robot_source)
        trained, scored = _objects(
            spec, settings.shapes, robot, tasks_with(plugins)[settings.task].sets_object_down
        )
        base = EnvConfig(
            object=trained,
            grasp=settings.grasp,
            reward={},
            cameras=sorted(set(settings.cameras) & set(robot.optics)),
            task=settings.task,
            yaws_deg=spec.yaws_deg
            or ([] if spec.mesh or spec.meshes or spec.shape == "procedural" else [0.0]),
            # Every optional term is computed, since any teacher may read it.
            optional_observations=[term.name for term in built_in_terms(robot) if term.optional],
            robot=robot_source,
            plugins=plugins,
            rate_controller=settings.robot.rate_controller,
            position_input=settings.position_input,
        )
        return cls(base, robot, scored, settings.conditions, settings.start, bool(settings.runtime))

    @property
    def task(self) -> type[Task]:
        return tasks_with(self.base.plugins)[self.base.task]

    def scored(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the evaluation config. Its procedural objects are a test set that training never sees."""
        if self.scored_start in START_KINDS:
            starts = replace(StartMix(normal=0.0), **{self.scored_start: 1.0})  # type: ignore[arg-type]
        else:
            starts = StartMix(normal=0.0, own={self.scored_start: 1.0})
        return replace(
            self.training({condition: 1.0}, starts, Rules(), with_cameras),
            object=self.scored_objects,
            clutter=self.scored_clutter,
        )

    def validation(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the config with normal starts and the default rules, on the training objects."""
        return self.training({condition: 1.0}, StartMix(), Rules(), with_cameras)

    def teacher_stage(self, stage: TeacherStage, shared_reward: dict[str, float]) -> EnvConfig:
        config = self.training(stage.conditions, stage.starts, stage.rules, with_cameras=False)
        return self._with_used_plugins(
            replace(config, reward=shared_reward | stage.reward, task=stage.task or config.task)
        )

    def training(
        self, weights: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
    ) -> EnvConfig:
        conditions = [(self.conditions[name], weight) for name, weight in weights.items() if weight]
        cameras = self.base.cameras if with_cameras else None
        return self._with_used_plugins(
            replace(self.base, conditions=conditions, starts=starts, rules=rules, cameras=cameras)
        )

    def _with_used_plugins(self, config: EnvConfig) -> EnvConfig:
        """Give the config only the plugins that it uses, so that editing another does not train it again."""
        return replace(config, plugins=[plugin for plugin in self.base.plugins if is_used(plugin, config)])


def _objects(
    spec: ObjectSettings, shapes: dict[str, Solid], robot: Robot, must_stand: bool
) -> tuple[ObjectSource, ObjectSource]:
    """Return the objects of training and those of scoring."""
    if not (spec.mesh or spec.meshes):
        trained = _shapes(spec, shapes, must_stand)
        if isinstance(trained, Procedural):
            return trained, replace(trained, count=spec.procedural.count, seed=spec.procedural.seed)
        return trained, trained
    from .meshes import load_meshes

    meshes: dict[str, ObjectSource] = dict(load_meshes(spec, robot.open_width_m))
    if spec.mesh:
        (mesh,) = meshes.values()
        return mesh, mesh
    if spec.shape == "cylinder" or spec.mesh_share == 1:
        return MeshSet(meshes), MeshSet(meshes)
    # `object.mass` is the meshes' mass, so the other objects keep their own.
    others = _shapes(replace(spec, mass=None), shapes, must_stand)
    return MeshSet(meshes, others, spec.mesh_share), MeshSet(meshes)


def _shapes(spec: ObjectSettings, shapes: dict[str, Solid], must_stand: bool) -> ObjectSource:
    if spec.shape == "procedural":
        return Procedural(
            spec.procedural.training_count, spec.procedural.training_seed, not must_stand, spec.mass
        )
    if spec.shape == "random":
        solids = RandomSolids(**asdict(spec.random), unlike=list(shapes.values()))
        return replace(solids, mass=(spec.mass, spec.mass)) if spec.mass else solids
    cylinder = Cylinder(spec.radius, spec.height, grasp_height=spec.grasp_height)
    solid = cylinder if spec.shape == "cylinder" else shapes[spec.shape]
    return replace(solid, mass=spec.mass or solid.mass)

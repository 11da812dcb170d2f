"""The env configs that the settings describe. The robot, objects and plugins are read only once."""

from dataclasses import asdict, dataclass, replace
from typing import Self

from aerograsp.envs.config import EnvConfig, Rules, StartMix
from aerograsp.envs.mdp.observations import OBSERVATIONS
from aerograsp.envs.objects.primitives import Cylinder, RandomSolids, Solid
from aerograsp.envs.objects.procedural import Procedural
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.sim.conditions import Condition
from aerograsp.envs.sim.object_model import ObjectSource
from aerograsp.envs.tasks import TASKS

from .plugins import plugin_function_names, read_plugins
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

    @classmethod
    def of(cls, settings: Settings) -> Self:
        robot_source, spec = chosen_robot(settings.robot), settings.object
        robot = Robot.of(robot_source)
        must_stand = TASKS[settings.task].sets_object_down
        trained = scored = _training_objects(spec, settings.shapes, robot, must_stand)
        if isinstance(trained, Procedural):
            scored = replace(trained, count=spec.procedural.count, seed=spec.procedural.seed)
        base = EnvConfig(
            object=trained,
            grasp=settings.grasp,
            reward={},
            cameras=sorted(set(settings.cameras)),
            task=settings.task,
            yaws_deg=spec.yaws_deg or ([] if spec.mesh or spec.shape == "procedural" else [0.0]),
            # Every optional term is computed, since any teacher may read it.
            optional_observations=[term.name for term in OBSERVATIONS if term.optional],
            robot=robot_source,
            plugins=read_plugins(settings.plugins),
        )
        return cls(base, robot, scored, settings.conditions)

    def scored(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the evaluation config. Its procedural objects are a test set that training never sees."""
        return replace(self.validation(condition, with_cameras), object=self.scored_objects)

    def validation(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the config with normal starts and the default rules, on the training objects."""
        return self.training({condition: 1.0}, StartMix(), Rules(), with_cameras)

    def teacher_stage(self, stage: TeacherStage, shared_reward: dict[str, float]) -> EnvConfig:
        """Return a stage's config. If it uses no plugin it gets none, so editing one does not retrain it."""
        config = self.training(stage.conditions, stage.starts, stage.rules, with_cameras=False)
        reward = shared_reward | stage.reward
        uses_plugins = stage.starts.own or set(reward) & set(plugin_function_names(self.base.plugins)[0])
        plugins = self.base.plugins if uses_plugins else []
        return replace(config, reward=reward, task=stage.task or config.task, plugins=plugins)

    def training(
        self, weights: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
    ) -> EnvConfig:
        conditions = [(self.conditions[name], weight) for name, weight in weights.items() if weight]
        cameras = self.base.cameras if with_cameras else None
        return replace(
            self.base, conditions=conditions, starts=starts, rules=rules, cameras=cameras, plugins=[]
        )


def _training_objects(
    spec: ObjectSettings, shapes: dict[str, Solid], robot: Robot, must_stand: bool
) -> ObjectSource:
    if spec.mesh:
        from .meshes import mesh_of

        return mesh_of(spec, robot.open_width_m)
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

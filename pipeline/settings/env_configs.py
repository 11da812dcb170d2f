"""The world that the settings describe, with its robot, objects and plugins read once."""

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

from .plugins import offered, read_plugins
from .robots import chosen_robot
from .schema import ObjectSettings, Settings, TeacherStage


@dataclass(frozen=True)
class EnvConfigs:
    """It makes the env config of any stage or score."""

    base: EnvConfig
    """What they all share. It has the training objects, the cameras that work and every plugin."""
    robot: Robot
    scored_objects: ObjectSource
    conditions: dict[str, Condition]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        source, spec = chosen_robot(settings.robot), settings.object
        robot = Robot.of(source)
        trained = scored = _training_objects(
            spec, settings.shapes, robot, TASKS[settings.task].sets_object_down
        )
        if isinstance(trained, Procedural):
            scored = replace(trained, count=spec.procedural.count, seed=spec.procedural.seed)
        base = EnvConfig(
            object=trained,
            grasp=settings.grasp,
            reward={},
            cameras=sorted(set(settings.cameras)),
            task=settings.task,
            yaws_deg=spec.yaws_deg or ([] if spec.mesh or spec.shape == "procedural" else [0.0]),
            optional_observations=[term.name for term in OBSERVATIONS if term.optional],  # for any teacher
            robot=source,
            plugins=read_plugins(settings.plugins),
        )
        return cls(base, robot, scored, settings.conditions)

    def scored(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the task as it is scored. Procedural objects are those that training never met."""
        return replace(self.validation(condition, with_cameras), object=self.scored_objects)

    def validation(self, condition: str, with_cameras: bool) -> EnvConfig:
        """Return the task with normal starts and the full rules, on the training objects."""
        return self.training({condition: 1.0}, StartMix(), Rules(), with_cameras)

    def teacher_stage(self, stage: TeacherStage, shared_reward: dict[str, float]) -> EnvConfig:
        """A stage that uses no plugin gets none, so that it is not trained again when one changes."""
        config, reward = (
            self.training(stage.conditions, stage.starts, stage.rules, False),
            shared_reward | stage.reward,
        )
        used = stage.starts.own or set(reward) & set(offered(self.base.plugins)[0])
        return replace(
            config, reward=reward, task=stage.task or config.task, plugins=self.base.plugins if used else []
        )

    def training(
        self, odds: dict[str, float], starts: StartMix, rules: Rules, with_cameras: bool
    ) -> EnvConfig:
        conditions = [(self.conditions[name], share) for name, share in odds.items() if share]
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

"""The numbers that describe a robot's parts, in metres, kilograms and newtons."""

from dataclasses import dataclass, field

from aerograsp.conf import setting


@dataclass
class Masses:
    frame: float = setting(0.532, at_least=0.001, at_most=20, unit="kg")
    """The mass of the frame."""
    battery: float = setting(0.5, at_least=0.001, at_most=20, unit="kg")
    """The mass of the battery."""
    rotor: float = setting(0.088, at_least=0.001, at_most=20, unit="kg")
    """The mass of each rotor, with its motor and boom."""
    arm: float = setting(0.204, at_least=0.001, at_most=20, unit="kg")
    """The mass of the arm, with the gripper and its camera."""


@dataclass
class Rotors:
    """The rotors lie evenly round the centre, with none straight ahead."""

    count: int = 4
    """The number of rotors: 4, 6 or 8."""
    distance: float = setting(0.2263, at_least=0.05, at_most=1.5, unit="m")
    """The distance from the centre to a hub."""
    radius: float = setting(0.089, at_least=0.01, at_most=0.6, unit="m")
    """The radius of a disc."""
    thrust: float | None = setting(None, at_least=0.01, at_most=1000, unit="N")
    """The maximum thrust of each rotor. By default the total is 2.6 times the weight."""
    drag: float = setting(0.02, at_least=0.001, at_most=0.2, unit="m")
    """The torque for each newton of thrust."""


@dataclass
class Arm:
    joints: list[str] = setting(["shoulder_yaw", "shoulder_pitch", "elbow_pitch"])
    """The joints that move: any of those three, `wrist_pitch`, `wrist_yaw` and `wrist_roll`, or none."""
    links: tuple[float, float] = setting((0.13, 0.093), at_least=0.03, at_most=1, unit="m")
    """The lengths from the shoulder to the elbow, and on to the fingers."""
    torque: float = setting(3.0, at_least=0.1, at_most=100, unit="N m")
    """The maximum torque of each joint."""


@dataclass
class Gripper:
    opening: float = setting(0.104, at_least=0.02, at_most=0.3, unit="m")
    """The gap between the open fingers."""
    finger_length: float = setting(0.09, at_least=0.03, at_most=0.3, unit="m")
    """The length of a finger. The tool point is 69% along it."""
    force: float = setting(15.0, at_least=1, at_most=200, unit="N")
    """The maximum force of each finger."""


@dataclass
class Mount:
    position: list[float] = setting(at_least=-1, at_most=1, unit="m")
    """The offset forward, left and up from the origin of `link`, with the gripper level."""
    pitch_deg: float = setting(at_least=-90, at_most=90, unit="degrees")
    """How far the camera looks down."""
    field_deg: tuple[float, float] = setting(at_least=10, at_most=170, unit="degrees")
    """The horizontal and the vertical field of view."""
    pixels: tuple[int, int] = setting(at_least=16, at_most=2048, unit="pixels")
    """The image's width and height."""
    blind: float = setting(at_least=0, at_most=1, unit="m")
    """The least depth that the camera measures."""
    link: str = setting("base", is_text=True)
    """What carries the camera: `base`, `tool` for the tool point, or a link of the robot's own file."""
    yaw_deg: float = setting(0.0, at_least=-180, at_most=180, unit="degrees")
    """How far the camera looks to the left."""
    enabled: bool = True
    """Whether the robot has this camera."""


@dataclass
class Mounts:
    body: Mount = field(default_factory=lambda: Mount([0.092, 0, 0], 25, (87, 58), (424, 240), 0.2))
    wrist: Mount = field(
        default_factory=lambda: Mount([-0.102, 0, 0.038], 15, (84, 58), (424, 240), 0.05, "tool")
    )
    extra: Mount = field(
        default_factory=lambda: Mount([0.08, 0, 0.08], 30, (87, 58), (424, 240), 0.2, enabled=False)
    )


@dataclass
class LandingGear:
    """The landing gear is two skids along the direction of flight."""

    height: float = setting(0.085, at_least=0.025, at_most=1, unit="m")
    """How far the skids lie below the centre."""
    track: float = setting(0.18, at_least=0.02, at_most=2, unit="m")
    """The distance between the skids."""
    length: float = setting(0.17, at_least=0.02, at_most=2, unit="m")
    """The length of a skid."""

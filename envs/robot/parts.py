"""The settings that name the parts of a maker's URDF or MJCF, and add those that it lacks."""

from dataclasses import dataclass

from aerograsp.conf import setting


@dataclass
class RotorMount:
    link: str = setting(is_text=True)
    spin: str = setting()
    position: list[float] = setting([0.0, 0.0, 0.0], at_least=-3, at_most=3, unit="m")
    axis: list[float] = setting([0.0, 0.0, 1.0], at_least=None)


@dataclass
class Parts:
    base: str | None = setting(None, is_text=True)
    """The link of the airframe. By default it is the first link."""
    yaw_deg: float = setting(0.0, at_least=-180, at_most=180, unit="degrees")
    """The direction of flight, to the left of the base link's x axis."""
    rotors: list[RotorMount] = setting([])
    """Each has a `link`, a `spin` (`cw` or `ccw` from above), and a `position` and `axis` in that link."""
    gripper: str | None = setting(None, is_text=True)
    """The link that gets our gripper."""
    gripper_position: list[float] = setting([0.0, 0.0, 0.0], at_least=-1, at_most=1, unit="m")
    """The back of our gripper's palm, in that link's frame."""
    gripper_rpy_deg: list[float] = setting([0.0, 0.0, 0.0], at_least=-360, at_most=360, unit="degrees")
    """Our gripper's roll, pitch and yaw in that link's frame. Its fingers point along x and close along y."""
    fingers: list[str] = setting([])
    """The sliding joints of the file's own gripper: the driven one, then the one that mimics it."""
    fixed: list[str] = setting([])
    """The joints between the base and the gripper to hold at 0. The others are the arm."""
    nominal_arm: list[float] = setting([], at_least=-7, at_most=7, unit="rad")
    """The arm's angles with the gripper level. By default inverse kinematics finds them."""
    torques: list[float] = setting([], at_least=0.1, at_most=100, unit="N m")
    """The maximum torque of each arm joint. By default it is the file's, or 3 N m if the file gives none."""
    cameras: dict[str, str] = setting({})
    """An MJCF's own cameras to use, each under the name `body`, `wrist` or `extra`."""

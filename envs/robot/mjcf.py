"""Reduce a user's MJCF to a self-contained robot whose geoms the cameras can ray-cast."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from aerograsp.envs.utils.file_content import FileContent

from .copying import Copier, add_mimic, rating, subtree
from .inertia import realisable
from .names import FINGERS, MAX_ARM_JOINTS, UnusableModel, arm_of, cameras_of, names_in, nominal_arm

MAX_BYTES = 5_000_000
_PROBE_M = 0.002
_REDUCED = "reduced by aerograsp"
_NAMED_PARTS = {
    "body": ("base", "gripper", *FINGERS),
    "joint": ("base", *FINGERS),
    "actuator": FINGERS[:1],
    "geom": FINGERS,
    "site": ("tool",),
    "numeric": ("open_width",),
}
_SCENE_NAMES = ("floor", "goal", "object", "second_table", "skin", "table")
# These fields count or address elements, or the compiler derives them. The reduction changes them.
_DERIVED = re.compile(r".*(adr|id|num|0|length|lengthrange|simple|sameframe|subtreemass)")
# These fields only affect drawing, labels or contact filtering. The scene sets its own.
_WITHOUT_EFFECT = re.compile(r".*_(group|user|ipd|output|contype|conaffinity)|body_margin")
_ATTRIBUTES = {
    "actuator_history": "nsample",
    "cam_intrinsic": "principal or principalpixel",
    "dof_dampingpoly": "polynomial damping",
    "dof_solimp": "solimpfriction",
    "dof_solref": "solreffriction",
    "jnt_solimp": "solimplimit",
    "jnt_solref": "solreflimit",
    "jnt_stiffnesspoly": "polynomial stiffness",
}


@dataclass(frozen=True)
class Mjcf:
    text: FileContent[str]

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_string(self.text.content)


def load_mjcf(path: Path) -> Mjcf:
    """Load an MJCF file whose parts have our names."""
    with mujoco_errors():
        spec = mujoco.MjSpec.from_file(str(path))
        robot = reduced_robot(spec)
    if spec.modelname != _REDUCED:
        return robot
    # A job receives this text. Rounding it again would change the robot, and so the stages' keys.
    text = path.read_text(encoding="utf-8")
    return Mjcf(FileContent.of(text.encode(), text))


def reduced_robot(spec: mujoco.MjSpec) -> Mjcf:
    """Check the robot's parts. Keep only the tree under `base`, with meshes as their bounding boxes."""
    _require_parts(spec)
    model = spec.compile()
    _require_plain_actuators(model)
    _require_mechanism(model)
    _require_parts(robot := _extract_robot(model))
    _require_fingers(reduced := robot.compile())
    _require_nothing_lost(model, reduced)
    for body in robot.bodies:
        body.inertia = realisable(body.inertia)
    text = robot.to_xml()
    mujoco.MjModel.from_xml_string(text)  # Any fault of the rounded text is found here, and not in a worker.
    return Mjcf(FileContent.of(text.encode(), text))


@contextmanager
def mujoco_errors() -> Iterator[None]:
    """Turn MuJoCo's errors into UnusableModel."""
    # MuJoCo's own handler writes MUJOCO_LOG.TXT into the working directory.
    mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
    try:
        yield
    except UnusableModel:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise UnusableModel(f"is not a model that MuJoCo takes: {' '.join(str(error).split())}") from error


def _require_parts(spec: mujoco.MjSpec) -> None:
    parts = [(kind, name) for kind, names in _NAMED_PARTS.items() for name in names]
    if missing := [f"the {kind} {name}" for kind, name in parts if getattr(spec, kind)(name) is None]:
        raise UnusableModel(f"lacks {', '.join(missing)}; give it those, or name its own under robot.parts")


def _require_mechanism(model: mujoco.MjModel) -> None:
    arm, joints = arm_of(model), [model.joint(i) for i in range(model.njnt)]
    found = {j.name: mujoco.mjtJoint(j.type[0]).name.removeprefix("mjJNT_").lower() for j in joints}
    if found != {"base": "free"} | dict.fromkeys(arm, "hinge") | dict.fromkeys(FINGERS, "slide"):
        raise UnusableModel(
            f"must have just the joints base (free), finger1 and finger2 (slides), and up to {MAX_ARM_JOINTS}"
            " hinges named arm1, arm2 and so on"
        )
    if missing := [name for name in arm if not names_in(model, "actuator", (name,))]:
        raise UnusableModel(f"lacks the actuator {missing[0]}")
    if len(nominal_arm(model)) != len(arm):
        raise UnusableModel(f"needs {len(arm)} angles in nominal_arm")
    on_robot = subtree(model, model.body("base").id)
    if stray := [name for name in cameras_of(model) if model.camera(name).bodyid[0] not in on_robot]:
        raise UnusableModel(f"lacks the camera {stray[0]}, since the one of that name is not on the robot")
    if not cameras_of(model):
        raise UnusableModel("needs a camera named body, wrist or extra")
    driven = names_in(model, "actuator", FINGERS)
    for servo, joint in ((model.actuator(name), model.joint(name)) for name in arm + driven):
        drives = (servo.trntype[0], servo.trnid[0], servo.gear[0]) == (mujoco.mjtTrn.mjTRN_JOINT, joint.id, 1)
        if not (drives and servo.gainprm[0] == -servo.biasprm[1] > 0 and servo.ctrlrange.any()):
            raise UnusableModel(
                f"needs {servo.name} to be a position servo of its own joint, with a ctrlrange"
            )
    for joint, angle in zip(map(model.joint, arm), nominal_arm(model), strict=True):
        if joint.limited[0] and not joint.range[0] <= angle <= joint.range[1]:
            raise UnusableModel(
                f"has nominal_arm outside the range of {joint.name}, {joint.range.round(3)} rad"
            )
    actuators = [model.actuator(i) for i in range(model.nactuator)]
    rotors = [actuator for actuator in actuators if actuator.name.startswith("rotor")]
    plain = (mujoco.mjtTrn.mjTRN_SITE, 1, 0)
    if len(rotors) < 4 or any(
        (rotor.trntype[0], rotor.gainprm[0], rotor.biastype[0]) != plain for rotor in rotors
    ):
        raise UnusableModel("needs four or more motors named rotor1, rotor2 and so on, each on a site")
    if len(set(map(rating, rotors))) > 1:
        raise UnusableModel("needs the same ctrlrange for all its rotors")
    if any(max(rotor.ctrlrange[0], rotor.forcerange[0]) > 0 for rotor in rotors):
        raise UnusableModel("needs its rotors' ctrlrange and forcerange to reach down to 0")
    if len(driven) == 1 and not _has_only_the_mimic(model):
        raise UnusableModel("needs a servo for finger2, or one joint equality that makes it equal to finger1")
    if model.neq > len(FINGERS) - len(driven) or model.ntendon or model.na or model.body_gravcomp.any():
        raise UnusableModel("must have no equalities, tendons, gravcomp or actuator dynamics")


def _has_only_the_mimic(model: mujoco.MjModel) -> bool:
    if model.neq != 1 or model.eq_type[0] != mujoco.mjtEq.mjEQ_JOINT:
        return False
    joins_fingers = {model.eq_obj1id[0], model.eq_obj2id[0]} == {model.joint(name).id for name in FINGERS}
    return joins_fingers and model.eq_data[0, :5].tolist() == [0, 1, 0, 0, 0]


def _require_plain_actuators(model: mujoco.MjModel) -> None:
    servos = arm_of(model) + FINGERS
    for number in range(model.nactuator):
        name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_ACTUATOR, number) or f"number {number}"
        if not (name.startswith("rotor") or name in servos):
            raise UnusableModel(f"has the actuator {name}, and may have only rotors and {', '.join(servos)}")
        if model.actuator_ctrlnum[number] != 1 or model.actuator_outnum[number] != 1:
            raise UnusableModel(f"needs {name} to be a motor or a position servo, with a single control")


def _require_nothing_lost(model: mujoco.MjModel, reduced: mujoco.MjModel) -> None:
    """Refuse any attribute that the reduction has dropped, by comparing all that the two compile to."""
    bodies = np.flatnonzero(model.body_rootid == model.body("base").id)
    kinds: dict[str, tuple[Any, ...]] = {
        "body": ("body", bodies, np.arange(1, reduced.nbody)),
        "jnt": ("joint", np.arange(model.njnt), np.arange(reduced.njnt)),
        "dof": ("joint", np.arange(model.nv), np.arange(reduced.nv)),
        "actuator": ("actuator", np.arange(model.nactuator), np.arange(reduced.nactuator)),
        "cam": ("camera", *([m.camera(name).id for name in cameras_of(model)] for m in (model, reduced))),
    }
    for field in dir(model):
        prefix, _, attribute = field.partition("_")
        ignored = _DERIVED.fullmatch(field) or _WITHOUT_EFFECT.fullmatch(field)
        if ignored or prefix not in kinds or not attribute:
            continue
        kind, rows, reduced_rows = kinds[prefix]
        for row, reduced_row in zip(rows, reduced_rows, strict=True):
            name = getattr(model, kind)(model.dof_jntid[row] if prefix == "dof" else row).name
            if name.startswith("rotor") and attribute.endswith(("range", "limited")):
                continue  # these become its rating
            if not np.allclose(getattr(model, field)[row], getattr(reduced, field)[reduced_row]):
                raise UnusableModel(
                    f"sets {_ATTRIBUTES.get(field, attribute)} on the {kind} {name}, which is not supported"
                )


def _require_fingers(model: mujoco.MjModel) -> None:
    data, stated, gaps = mujoco.MjData(model), model.numeric("open_width").data[0], []
    for travel in (0, _PROBE_M):
        for name in FINGERS:
            data.joint(name).qpos = travel
        mujoco.mj_kinematics(model, data)
        gaps.append(mujoco.mj_geomDistance(model, data, *(model.geom(name).id for name in FINGERS), 1, None))
    if abs(gaps[0] - stated) > _PROBE_M:
        raise UnusableModel(f"has open_width {stated:g}, but its open pads are {gaps[0]:.3g} m apart")
    stroke = min(model.actuator(name).ctrlrange[1] for name in names_in(model, "actuator", FINGERS))
    if gaps[0] - gaps[1] < 1.5 * _PROBE_M or stroke < stated / 4:
        raise UnusableModel("needs fingers that both close as their joints and servos go up from 0")


def _extract_robot(model: mujoco.MjModel) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    spec.modelname, spec.compiler.degree = _REDUCED, False
    copier = Copier(model, model.body("base").id, spec.worldbody, range(model.njnt), _avoid_scene_names)
    for name in cameras_of(model):
        copier.add_camera(name)
    for number in range(model.nu):
        copier.add_actuator(spec, number)
    if model.neq:
        add_mimic(spec)
    for name in names_in(model, "numeric", ("nominal_arm", "open_width")):
        spec.add_numeric(name=name, size=len(model.numeric(name).data), data=model.numeric(name).data)
    return spec


def _avoid_scene_names(name: str) -> str:
    return f"robot_{name}" if name.startswith(_SCENE_NAMES) else name

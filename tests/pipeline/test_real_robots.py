"""Arms of 0 to 6 joints, one to three cameras, and URDF and MJCF files as their makers wrote them."""

import json
import re
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from aerograsp.envs.mdp.actions import hover_action_of
from aerograsp.envs.robot.design import ARM_JOINTS, Design
from aerograsp.envs.robot.model import Robot, posed_at_origin
from aerograsp.envs.single import GraspEnv
from aerograsp.pipeline.api import evaluate
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.jobs.job_files import copy_job_files
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.robots import chosen_robot
from aerograsp.policies.runtime import Runtime, State

EXAMPLES = Path(__file__).parents[2] / "examples"
URDF_ROBOT, SCRIPTED = EXAMPLES / "urdf_robot.yaml", EXAMPLES / "scripted_controller.py"
MAKERS_MJCF = Path(__file__).parents[1] / "data" / "makers_robot.xml"
MAKERS_ROBOT = [
    f"robot.mjcf={MAKERS_MJCF}",
    "robot.parts={yaw_deg: 90, fingers: [jaw, other_jaw], cameras: {wrist: eye}}",
    "robot.cameras.body.enabled=false",
]


def env_of(args=(), files=()):
    return GraspEnv(EnvConfigs.of(load_settings(args, files)).scored("nominal", with_cameras=True))


def scripted_successes(tmp_path, *args):
    assert (
        main(
            [
                "evaluate",
                f"controller={SCRIPTED}",
                *map(str, args),
                "episodes=3",
                "eval_seeds=[7]",
                f"out={tmp_path}",
            ]
        )
        == 0
    )
    return json.loads((tmp_path / "summary.json").read_text())["successes"]


@pytest.mark.parametrize("joints", [(), ARM_JOINTS[1:3], ("elbow_pitch", "wrist_roll"), ARM_JOINTS])
def test_the_sizes_follow_the_arm_and_each_action_turns_its_own_joint(joints):
    env = env_of([f"robot.arm.joints=[{','.join(joints)}]"])
    robot, usual = env.simulation.world.robot, Robot.of(Design())
    assert env.action_space.shape == (5 + len(joints),)
    assert env.reset(seed=0)[0]["proprioception"].shape == (20 + 2 * len(joints),)
    assert (*robot.tool, robot.mass_kg) == pytest.approx((*usual.tool, usual.mass_kg), abs=1e-5)
    assert robot.optics["wrist"].position == pytest.approx(usual.optics["wrist"].position, abs=1e-5)
    axes = [
        {"yaw": [0, 0, 1], "pitch": [0, 1, 0], "roll": [1, 0, 0]}[name.partition("_")[2]] for name in joints
    ]
    assert robot.arm_axes.ravel() == pytest.approx(np.ravel(axes), abs=1e-6)
    speeds = np.linspace(0.3, 0.8, len(joints))
    for _ in range(20):
        env.step(hover_action_of(robot) + np.r_[np.zeros(4), speeds, 0])
    assert env.simulation.now.state.arm[0] - robot.nominal_arm == pytest.approx(speeds * 0.35, abs=0.02)


@pytest.mark.parametrize(
    ("args", "names"),
    [
        (["robot.cameras.body.enabled=false"], ["wrist"]),
        (["robot.cameras.extra.enabled=true"], ["body", "wrist", "extra"]),
    ],
)
def test_the_points_follow_the_cameras_and_lie_on_the_object(args, names):
    env = env_of(args)
    observation, state = env.reset(seed=0)[0], env.simulation.now.state
    assert list(env.simulation.cameras) == names and observation["quality"].shape == (2 + 4 * len(names),)
    assert observation["valid"].shape == (64 * len(names),) and observation["valid"].all()
    points = observation["points"] @ state.base_frame[0].T + state.base[0] - state.object[0]
    assert np.hypot(*points.T[:2]).max() == pytest.approx(0.02, abs=1e-4)


def test_inertia_and_landing_gear_are_what_their_numbers_say():
    args = ["robot.inertia=[0.02,0.03,0.04]", "robot.landing_gear={height: 0.12, track: 0.3}"]
    model = chosen_robot(load_settings(args).robot).spec().compile()
    base = model.body("base")
    assert [*base.inertia, *base.mass] == pytest.approx([0.02, 0.03, 0.04, 0.532 + 0.5 + 4 * 0.088])
    on_base = model.geom_pos[model.geom_bodyid == base.id]
    assert np.abs(on_base[on_base[:, 2].argmin(), 1:]) == pytest.approx([0.15, 0.12])


def test_the_urdf_robot_has_the_files_mass_and_kinematics_and_a_level_gripper(tmp_path):
    settings = load_settings([], [URDF_ROBOT])
    robot = Robot.of(source := chosen_robot(settings.robot))
    text = Path(settings.robot.urdf).read_text()
    added = 0.03 + 2 * 0.012 + 0.03 + 0.02  # the palm, the fingers and the two cameras
    assert robot.mass_kg == pytest.approx(
        sum(map(float, re.findall('mass value="(.*?)"', text))) + added, abs=1e-3
    )
    assert robot.thrust_to_weight == pytest.approx(
        4 * 13.5 * np.cos(0.087) / (9.81 * robot.mass_kg), rel=1e-3
    )
    # This follows the file's joints by hand, from the mount to the flange.
    origins = re.findall(r'<origin xyz="([^"]*)" rpy="([^"]*)"/>', text[text.index("arm_bolts") :])
    position, rotation = np.zeros(3), Rotation.identity()
    for (xyz, rpy), angle in zip(origins, [0, *robot.nominal_arm, 0], strict=True):
        position = position + rotation.apply(np.array(xyz.split(), float))
        rotation *= Rotation.from_euler("xyz", np.array(rpy.split(), float)) * Rotation.from_euler("z", angle)
    assert rotation.apply([0, 0, 1]) == pytest.approx([1, 0, 0], abs=0.01)
    assert robot.tool == pytest.approx(np.add(position, [0.016 + 0.062, 0, 0]), abs=1e-3)
    assert robot.tool_frame == pytest.approx(np.eye(3), abs=0.01)
    # The link's mesh is in millimetres.
    assert sorted(source.spec().body("forearm").geoms[0].size) == pytest.approx(
        [0.009, 0.012, 0.055], abs=1e-4
    )
    assert scripted_successes(tmp_path / "out", "--config", URDF_ROBOT) == 3

    travelled = copy_job_files(tmp_path, settings).robot
    assert chosen_robot(load_settings([f"robot.mjcf={tmp_path / travelled.mjcf}"]).robot) == source


def test_a_makers_mjcf_keeps_its_rotors_servo_and_camera_and_one_drive_moves_both_fingers(tmp_path):
    env = env_of(MAKERS_ROBOT)
    world = env.simulation.world
    robot, model = world.robot, world.model
    assert robot.mass_kg == pytest.approx(
        mujoco.MjModel.from_xml_path(str(MAKERS_MJCF)).body_subtreemass[1], rel=1e-4
    )
    assert (robot.open_width_m, robot.rotor_limit, model.actuator("arm1").gainprm[0]) == pytest.approx(
        (0.1, 11, 55)
    )
    assert len(robot.finger_controls) == 1 and list(robot.optics) == ["wrist"]
    env.reset(seed=0)
    for _ in range(12):
        env.step(np.append(hover_action_of(robot)[:-1], -1))
    first, second = env.simulation.now.state.fingers[0]
    gap = mujoco.mj_geomDistance(
        model, world.batch.get_data(0), model.geom("finger1").id, model.geom("finger2").id, 1, None
    )
    assert first > 0.015 and (second, gap) == pytest.approx((first, 0.1 - 2 * first), abs=5e-4)
    assert scripted_successes(tmp_path / "out", *MAKERS_ROBOT, "grasp=contact") == 3


@pytest.mark.parametrize(
    ("edit", "args", "reason"),
    [
        (
            ("meshes/link.dae", "meshes/gone.dae"),
            [],
            "names the mesh package://heron_description/meshes/gone.dae",
        ),
        (("</robot>", ""), [], "is not valid XML"),
        (('name="heron">', 'xmlns:xacro="http://ros.org/xacro"><xacro:arm/>'), [], "has xacro macros"),
        (('"elbow" type="revolute"', '"elbow" type="prismatic"'), [], "joint elbow, which does not turn"),
        (
            (),
            ["robot.parts.gripper=tool0"],
            "no link 'tool0' for robot.parts.gripper; choose from: base_footprint",
        ),
        ((), ["robot.parts.gripper_rpy_deg=[90,-90,0]"], "cannot hold its gripper level and forward"),
        ((), ["robot.parts.rotors=[]"], "needs four or more rotors"),
        ((), ["robot.parts.rotors=[{link: battery, spin: left}]"], "choose from: cw, ccw"),
        ((), ["robot.parts.nominal_arm=[0,0]"], "has 4 arm joints"),
        ((), ["robot.parts.fingers=[elbow,waist]"], "set either"),
        ((), ["robot.masses.frame=1"], "robot.masses.frame has no effect"),
        ((), ["robot.parts.torques=[3,0.1,3,3]"], "cannot hold its arm up: the joint arm2 needs"),
        ((), ["robot.parts.torques=[3]"], "robot.parts.torques has 1"),
        ((), ["robot.arm.torque=2"], "robot.parts.torques"),
        (
            ('"elbow" type="revolute">', '"elbow" type="revolute"><mimic joint="waist"/>'),
            [],
            "elbow, which mimics",
        ),
        ((), ["robot.rotors.thrust=4"], "cannot hover"),
        ((), ["robot.cameras.body.enabled=false", "robot.cameras.wrist.enabled=false"], "needs a camera"),
        ((), ["cameras=[extra]"], "unknown camera 'extra'; choose from: body, wrist"),
    ],
)
def test_a_urdf_robot_that_cannot_serve_is_refused_with_the_reason(tmp_path, edit, args, reason):
    file = shutil.copytree(EXAMPLES / "heron_description", tmp_path / "heron-main") / "urdf/heron.urdf"
    if edit:
        file.write_text(file.read_text().replace(*edit))
    with pytest.raises(BadInput, match=reason):
        load_settings([f"robot.urdf={file}", *args], [URDF_ROBOT])


def edited_heron(folder, pattern, replacement):
    file = shutil.copytree(EXAMPLES / "heron_description", folder / "heron") / "urdf/heron.urdf"
    file.write_text(re.sub(pattern, replacement, file.read_text()))
    return chosen_robot(load_settings([f"robot.urdf={file}"], [URDF_ROBOT]).robot)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ((0.03, 0.04, 0.09), (0.03, 0.04, 0.07)),
        ((0.003592734975, 0.003592734975, 0.00718546995), (0.003593, 0.003593, 0.007185)),
    ],
)
def test_a_flat_links_inertia_is_kept_and_an_impossible_moment_is_only_lowered(tmp_path, given, kept):
    inertia = 'ixx="{}" iyy="{}" izz="{}"'.format(*given)
    model = edited_heron(tmp_path, 'ixx="0.006" iyy="0.006" izz="0.011"', inertia).spec().compile()
    assert sorted(model.body_inertia[model.body_mass.argmax()]) == pytest.approx(kept, rel=1e-3)


def test_joints_with_endless_limits_still_get_a_level_pose(tmp_path):
    robot = Robot.of(edited_heron(tmp_path, 'lower="[^"]*" upper="[^"]*"', 'lower="-1e16" upper="1e16"'))
    assert np.abs(robot.nominal_arm).max() <= np.pi and robot.tool_frame == pytest.approx(np.eye(3), abs=0.01)


def test_the_holding_torques_are_mujocos_forces_of_gravity():
    model = Design().spec().compile()
    robot = Robot(model)
    data = posed_at_origin(model, robot.nominal_arm)
    mujoco.mj_forward(model, data)
    dofs = [model.joint(name).dofadr[0] for name in robot.joint_names]
    assert robot.holding_torques(0) == pytest.approx(np.abs(data.qfrc_bias[dofs]))
    added = robot.holding_torques(0.5) - robot.holding_torques(0)
    assert added[1] == pytest.approx(0.5 * 9.81 * (robot.tool[0] - robot.arm_anchors[1, 0]))


def test_a_makers_geared_rotors_and_coinciding_fingers_give_the_same_robot(tmp_path):
    text = MAKERS_MJCF.read_text().replace('"0 0 1 0 0', '"0 0 11 0 0').replace('"0 11"', '"0 1"')
    text = re.sub(r'pos="-?.003 .01 0"', 'pos="0 .01 0"', text).replace('range="0 .05"', 'range=".003 .053"')
    (tmp_path / "geared.xml").write_text(text)
    geared, usual = (
        Robot.of(chosen_robot(load_settings([*MAKERS_ROBOT, *args]).robot))
        for args in ([f"robot.mjcf={tmp_path / 'geared.xml'}", "robot.rotors.thrust=11"], [])
    )
    assert (geared.thrust_to_weight, geared.open_width_m) == pytest.approx((usual.thrust_to_weight, 0.1))
    with pytest.raises(BadInput, match="has its own rotors"):
        load_settings([*MAKERS_ROBOT, "robot.rotors.drag=0.03"])


def test_a_urdf_saved_on_windows_in_a_renamed_package_is_the_same_robot(tmp_path):
    file = shutil.copytree(EXAMPLES / "heron_description", tmp_path / "héron 2") / "urdf/heron.urdf"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    moved, usual = (
        chosen_robot(load_settings(args, [URDF_ROBOT]).robot) for args in ([f"robot.urdf={file}"], [])
    )
    assert moved == usual


def test_a_policy_is_tried_on_a_slightly_different_robot_on_request_and_the_result_says_how():
    args = ["robot.gripper.opening=0.11", "episodes=2", "eval_seeds=[7]"]
    with pytest.raises(BadInput, match="other_robot=true"):
        evaluate("student", *args)
    score = evaluate("student", *args, "other_robot=true")
    assert score.scored["robot_differences"] == [
        "finger_opening_m is 0.11, not 0.104"
    ] and "0.11, not 0.104" in repr(score)
    with pytest.raises(BadInput, match="other observation terms: arm, previous_action"):
        evaluate("student", "robot.arm.joints=[]", "other_robot=true")


@pytest.mark.parametrize(
    ("args", "joints"),
    [
        (["--config", EXAMPLES / "two_joint_arm.yaml"], 2),
        (["--config", URDF_ROBOT], 4),
        (
            [
                "robot.arm.joints=[]",
                "robot.cameras.extra.enabled=true",
                "network={encoder: [32, 64], mlp: 96, gru: 64}",
            ],
            0,
        ),
    ],
)
@pytest.mark.slow
def test_a_robot_trains_is_played_and_is_exported(tmp_path, args, joints):
    assert main(["student", *map(str, args), "profile=smoke", "debug=true", f"home={tmp_path}"]) == 0
    for command in ("export", "play"):
        assert main([command, "policy=latest", f"home={tmp_path}", f"out={tmp_path / command}"]) == 0
    runtime = Runtime(tmp_path / "export")
    state = State(
        [0, 0, 0], [0, 0, 0], [0, 0, -1], 1.0, runtime.manifest["interface"]["nominal_arm_rad"], [0, 0]
    )
    assert runtime.step(state, {}).joint_targets.shape == (joints,)

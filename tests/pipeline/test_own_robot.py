import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh

from aerograsp.envs.mdp.actions import hover_action
from aerograsp.envs.robot.design import ROBOT_FILE, Design
from aerograsp.envs.robot.model import Robot
from aerograsp.envs.single import GraspEnv
from aerograsp.pipeline.cli import main
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.jobs.job_files import copy_job_files
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.settings.robots import chosen_robot
from aerograsp.pipeline.training.scoring import score_episodes
from helpers import policy_of

EXAMPLES = Path(__file__).parents[2] / "examples"
HEXAROTOR, SMALL = EXAMPLES / "hexarotor.yaml", EXAMPLES / "small_quadrotor.yaml"
OCTOROTOR = ["robot.rotors.count=8", "robot.rotors.radius=0.08", "robot.rotors.thrust=6"]


def successes(*args, count=4):
    settings = load_settings(args)
    world = EnvConfigs.of(settings).scored("nominal", with_cameras=True)
    return score_episodes(policy_of(settings), world, 7, range(count))["success"].sum()


def test_the_default_numbers_describe_the_default_model():
    stated, built = Design().spec().compile(), Design(battery_behind=0.11 + 1e-9).spec().compile()
    for name in ("body_mass", "body_inertia", "body_ipos", "body_pos", "jnt_range", "cam_pos", "cam_quat"):
        assert getattr(built, name) == pytest.approx(getattr(stated, name), abs=1e-5)
    assert built.cam_sensorsize == pytest.approx(stated.cam_sensorsize, rel=1e-5)
    assert Robot(built).mixer == pytest.approx(Robot(stated).mixer, rel=1e-3)


@pytest.mark.parametrize(
    ("file", "args", "mass", "rotors", "thrust_n", "ahead", "opening"),
    [
        ([SMALL], [], 0.9, 4, 6.2, 0.04 + 0.1 * np.cos(0.6) + 0.075 + 0.08 * 62 / 90, 0.09),
        ([HEXAROTOR], [], 3.0, 6, 11.5, 0.04 + 0.2 * np.cos(0.6) + 0.14 + 0.062, 0.12),
        ([], OCTOROTOR, 1.94, 8, 6, 0.3023, 0.104),
    ],
)
def test_a_robot_is_what_its_numbers_say_and_hovers(file, args, mass, rotors, thrust_n, ahead, opening):
    env = GraspEnv(EnvConfigs.of(load_settings(args, file)).scored("nominal", with_cameras=False))
    model = env.simulation.world.model
    env.reset(seed=0)
    env.simulation.world.base_qvel[0] = 0
    start = env.simulation.now.state.base[0]
    for _ in range(40):
        env.step(hover_action(rotors * thrust_n / (9.81 * mass)))
    data = env.simulation.world.batch.get_data(0)
    assert model.body("base").subtreemass[0] == pytest.approx(mass)
    assert data.body("base").xpos == pytest.approx(start, abs=0.01)
    assert np.linalg.norm((data.site("tool").xpos - data.body("base").xpos)[:2]) == pytest.approx(
        ahead, abs=2e-3
    )
    fingers = model.geom("finger1").id, model.geom("finger2").id
    assert mujoco.mj_geomDistance(model, data, *fingers, 1, None) == pytest.approx(opening, abs=1e-4)
    for _ in range(20):
        env.step(np.array([1.0, 0, 0, 0, 0, 0, 0, 1]))
    assert env.simulation.world.ctrl[0, env.simulation.world.robot.rotor_controls].max() == pytest.approx(
        thrust_n
    )


def test_a_policy_refuses_another_interface_and_says_how():
    with pytest.raises(BadInput) as refusal:
        policy_of(load_settings([], [HEXAROTOR]))
    for part in ("thrust_to_weight is 2.34, not 2.6", "finger_opening_m is 0.12, not 0.104", "tool_point_m"):
        assert part in str(refusal.value)
    tilted = "robot.cameras.body.pitch_deg=35"
    policy_of(load_settings([tilted, "policy=teacher"]))
    with pytest.raises(BadInput, match=r"body_camera_yaw_and_pitch_deg is \[0, 35\], not \[0, 25\]"):
        policy_of(load_settings([tilted]))


def test_the_mixer_hides_the_rotor_layout_from_a_policy():
    assert successes("robot.rotors.count=6", "robot.masses.rotor=0.06") == 4


def own_mjcf(folder, *changes):
    text = ROBOT_FILE.read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (path := folder / "mon drône.xml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    return f"robot.mjcf={path}"


def test_an_mjcf_with_meshes_includes_and_a_scene_of_its_own_flies_and_travels(tmp_path):
    trimesh.creation.box([0.15, 0.09, 0.04]).export(tmp_path / "hull.stl")
    (tmp_path / "floor.xml").write_text(
        '<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1" pos="0 0 1"/></worldbody></mujoco>'
    )
    word = own_mjcf(
        tmp_path,
        *("<asset>", '<include file="floor.xml"/><option gravity="0 0 -1"/><asset><mesh file="hull.stl"/>'),
        *('type="box" size="0.075 0.045 0.02"', 'type="mesh" mesh="hull"'),
        *('<geom material="carbon"/>', '<geom material="carbon" margin="0.05"/>'),
        *('resolution="424 240" sensorsize="0.001897929 0.001108618" focal="0.001 0.001"', 'fovy="58"'),
        *('name="canopy"', 'name="object"'),
        *('<joint armature="0.01"/>', '<joint armature="0.01" actuatorfrcrange="-2 2"/>'),
        *('<motor name="rotor', '<motor ctrlrange="0 10.1" name="rotor'),
    )
    settings = load_settings([word, "policy=teacher"])
    robot, usual = Robot.of(chosen_robot(settings.robot)), Robot.of(Design())
    assert (robot.mass_kg, *robot.inertia) == pytest.approx((usual.mass_kg, *usual.inertia), rel=1e-4)
    assert robot.thrust_to_weight == pytest.approx(4 * 10.1 / (1.588 * 9.81))
    assert robot.optics["body"].focal == pytest.approx([120 / np.tan(np.radians(29))] * 2)
    assert successes(word, "policy=teacher") == 4
    assert list(chosen_robot(settings.robot).spec().joint("arm2").actfrcrange) == [-2, 2]

    (job := tmp_path / "job").mkdir()
    packed = job / copy_job_files(job, settings).robot.mjcf
    sent = chosen_robot(settings.robot)
    (tmp_path / "hull.stl").unlink()
    assert chosen_robot(load_settings([f"robot.mjcf={packed}"]).robot) == sent


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (('site name="tool"', 'site name="tcp"'), "lacks the site tool"),
        (('data="0.104"', 'data="104"'), "open pads are 0.104 m apart"),
        (('class="finger" axis="0 1 0"', 'class="finger" axis="0 -1 0"'), "both close"),
        (('ctrlrange="0 0.062"', 'ctrlrange="-0.062 0"'), "both close"),
        (('<compiler angle="radian"/>', ""), "outside the range of arm2"),
        (('<position name="arm2" class="arm"', '<motor name="arm2"'), "arm2 to be a position servo"),
        (('<motor name="rotor', '<motor forcerange="0 3" name="rotor'), "rotors give 12.0 N"),
        (
            (
                '<camera name="body"',
                '<camera name="other"',
                "<worldbody>",
                '<worldbody><camera name="body"/>',
            ),
            "lacks the camera body",
        ),
        (('kp="60"', 'kp="60" delay="0.04" nsample="5"'), "sets delay on the actuator arm1"),
        (('user="0.2"', 'user="0.2" principalpixel="10 5"'), "principalpixel on the camera body"),
        (('user="0.2"', 'user="0.2" mode="trackcom"'), "sets mode on the camera body"),
        (('armature="0.01"', 'armature="0.01" solreflimit="0.01 1"'), "solreflimit on the joint arm1"),
        (
            ('<freejoint name="base"', '<joint name="base" type="free" damping="1"'),
            "damping on the joint base",
        ),
        (("</actuator>", '<pid name="extra" joint="arm1" kp="1"/></actuator>'), "has the actuator extra"),
        (
            ('<position name="arm1" class="arm"', '<pid name="arm1" kp="60"'),
            "arm1 to be a motor or a position",
        ),
        (('<motor name="rotor', '<motor ctrlrange="1 10" name="rotor'), "reach down to 0"),
        (("</mujoco>", ""), "not a model that MuJoCo takes"),
        (('name="rotor4" site', 'name="spare" site'), "has the actuator spare"),
        (
            (
                '0 0 -0.02"/>\n    <motor',
                '0 0 0"/>\n    <motor',
                '0 0 0.02"/>\n    <motor',
                '0 0 0"/>\n    <motor',
                '0 0 -0.02"/>\n    <position',
                '0 0 0"/>\n    <position',
            ),
            "all three axes",
        ),
        (('<site name="tool" ', '<site name="tool" euler="0 1 0" '), "x forward and z up"),
        (('<joint name="arm3"', '<joint name="roll" axis="1 0 0"/><joint name="arm3"'), "just the joints"),
        (
            ("<custom>", '<equality><joint joint1="finger1" joint2="finger2"/></equality><custom>'),
            "no equalities",
        ),
    ],
)
def test_an_mjcf_that_cannot_serve_is_refused(tmp_path, changes, reason):
    with pytest.raises(BadInput, match=reason):
        load_settings([own_mjcf(tmp_path, *changes)])


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ("robot.rotors.thrust=3", "cannot hover: it weighs 15.6 N and its rotors give 12.0 N"),
        ("robot.battery_behind=0.8", "cannot hover: with its centre of mass -0.2"),
        ("robot.arm.links=[0.3,0.3] object.mass=0.6", "cannot hover with 0.6 kg"),
        ("robot.masses.battery=500", "robot.masses.battery must be from 0.001 to 20 kg"),
        ("robot.arm.links=[130,93]", "robot.arm.links must be from 0.03 to 1 m"),
        ("robot.rotors.count=5", "4, 6, 8"),
        ("robot.rotors.count=8", "rotors would meet"),
        ("robot.gripper.opening=0.035", "object.radius .* fit the fingers"),
        ("robot.gripper.opening=0.06 object.shape=can", "shapes.can.* fit the fingers"),
        ("robot.gripper.opening=0.08 object.shape=procedural", "widest procedural"),
        ("robot.cameras.body.blind=1 robot.cameras.wrist.pitch_deg=-40", "none of the robot's cameras"),
        ("robot.cameras.body.position=[0,0]", "forward, left, up"),
        ("robot.mjcf=absent.xml", "absent.xml: No such file"),
        ("robot.mjcf=a.xml robot.arm.torque=2", "no effect"),
    ],
)
def test_a_robot_that_cannot_work_is_refused(args, reason):
    with pytest.raises(BadInput, match=reason):
        load_settings(args.split())


def test_a_mesh_of_the_robot_becomes_the_box_around_it(tmp_path):
    trimesh.creation.cone(0.02, 0.12).export(tmp_path / "nose.stl")
    word = own_mjcf(
        tmp_path,
        "<asset>",
        '<asset><mesh file="nose.stl"/>',
        '<geom name="hull"',
        '<geom name="nose" type="mesh" mesh="nose" mass="0.001"/><geom name="hull"',
    )
    box = chosen_robot(load_settings([word]).robot).spec().geom("nose")
    assert [*box.pos, *sorted(box.size)] == pytest.approx([0, 0, 0.06, 0.02, 0.02, 0.06], abs=3e-4)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (('class="arm" axis="0 0 1"', 'class="arm" axis="0 0 -1"'), "arm_axes"),
        (("0 -1 0 0.422618 0 0.906308", "0 1 0 -0.422618 0 -0.906308"), "body_camera_top"),
    ],
)
def test_a_reversed_joint_or_an_upside_down_camera_is_another_interface(tmp_path, changes, named):
    with pytest.raises(BadInput, match=named):
        policy_of(load_settings([own_mjcf(tmp_path, *changes)]))


@pytest.mark.parametrize("command", ["check", "teacher", "pipeline", "nightly", "evaluate condition=dr"])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("robot.rotors.thrust=5.5", "cannot hover .* weakest rotors of the condition dr"),
        ("object.mass=0.75", "cannot hover with 0.75 kg .* weakest rotors"),
        ("robot.rotors.drag=0.001", r"only \d+% of a step in yaw rate"),
        # Skids 0.219 m under the base are 0.086 m under the tool point, which is 0.0675 m up.
        (("-0.085", "-0.215"), "table clearance is -18 mm"),
        (
            ('size="0.008 0.06 0.011"', 'size="0.008 0.06 0.055"', 'user="0.2"', 'user="0.5"'),
            "hide the object",
        ),
    ],
)
def test_every_command_refuses_a_robot_whose_margin_is_gone(tmp_path, capsys, command, change, reason):
    word = change if isinstance(change, str) else own_mjcf(tmp_path, *change)
    assert main([*command.split(), word, f"home={tmp_path / 'runs'}"]) == 2
    assert re.search(reason, capsys.readouterr().err) and not (tmp_path / "runs").exists()


def test_a_servos_armature_and_damping_act_as_in_plain_mujoco(tmp_path):
    word = own_mjcf(tmp_path, 'kp="60"', 'kp="60" armature="0.05" damping="3"')
    angles = []
    for spec in (
        mujoco.MjSpec.from_file(word.partition("=")[2]),
        chosen_robot(load_settings([word]).robot).spec(),
        Design().spec(),
    ):
        spec.option.gravity, spec.option.disableflags = [0, 0, 0], mujoco.mjtDisableBit.mjDSBL_CONTACT
        data = mujoco.MjData(model := spec.compile())
        data.actuator("arm2").ctrl = 0.5
        mujoco.mj_step(model, data, 30)
        angles.append(data.joint("arm2").qpos[0])
    assert angles[0] == pytest.approx(angles[1], rel=1e-3) != pytest.approx(angles[2], rel=0.1)


def test_a_narrow_gripper_is_not_refused_for_shapes_that_it_never_meets():
    assert load_settings(["robot.gripper.opening=0.06"]).robot.gripper.opening == 0.06


def test_check_gives_the_slower_response_of_the_chosen_px4_gains(tmp_path, capsys):
    gains = [
        "robot.rate_controller.law=px4",
        "robot.rate_controller.MC_PITCHRATE_P=0.005",
        "robot.rate_controller.MC_PITCHRATE_I=0",
    ]
    assert main(["check", *gains, f"home={tmp_path}"]) == 0
    lines = " ".join(capsys.readouterr().out.split())
    assert (
        "Rate controller px4" in lines
        and "Step in pitch rate only" in lines
        and "Step in roll rate 90%" in lines
    )


def test_check_measures_the_robot_and_draws_what_it_sees(tmp_path, capsys):
    assert main(["check", "object.mass=0.5", f"home={tmp_path}", f"out={tmp_path}"]) == 0
    lines = " ".join(capsys.readouterr().out.split())
    # By moments about the rear hubs, each front rotor carries 7.09 N of its 10.13.
    assert "Hover margin with 500 g 30%; with the weakest rotors of dr, 9%" in lines
    assert "Object the shape cylinder, 40 x 40 x 95 mm, z up, 500 g" in lines
    assert "104 mm, for an object of 40 mm" in lines and "Reach 0.302 m ahead" in lines
    assert "Step in pitch rate with 500 g 90% in" in lines
    assert "Step in roll rate 90% in 80 ms" in lines and (tmp_path / "robot.png").stat().st_size > 20_000

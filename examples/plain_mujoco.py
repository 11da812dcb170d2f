"""Run an exported student in plain MuJoCo, from rendered images: python plain_mujoco.py FOLDER [EPISODES]

FOLDER holds the output of both `export` and `play`, for the cylinder and the latch. This file stands in for a
robot and its autopilot under the nominal condition, and needs only mujoco, NumPy and onnxruntime.
"""

import sys
import time
from collections import Counter, deque
from pathlib import Path

import mujoco
import numpy as np
from numpy.linalg import norm

FOLDER = Path(sys.argv[1])
sys.path.insert(0, str(FOLDER))
from aerograsp_runtime import Command, Frame, Runtime, State  # noqa: E402

runtime, model = Runtime(FOLDER), mujoco.MjModel.from_binary_path(str(FOLDER / "scene.mjb"))
model.vis.quality.offsamples = model.vis.quality.shadowsize = 0  # Antialiasing would spoil the mask.
model.vis.quality.numslices, model.vis.quality.numstacks = 16, 4
data, renderer = mujoco.MjData(model), mujoco.Renderer(model, 240, 424)
base, gripper, target, tool = data.body("base"), data.body("gripper"), data.body("object"), data.site("tool")
ARM, FINGERS, INTERFACE = ("arm1", "arm2", "arm3"), ("finger1", "finger2"), runtime.manifest["interface"]
ROTORS = [model.actuator(i) for i in range(model.nu) if model.actuator(i).name.startswith("rotor")]
ROBOT = np.flatnonzero(model.body_rootid[model.geom_bodyid] == base.id)
FULL_N, WIDTH_M = runtime.manifest["action"]["full_thrust_n"], 2 * model.geom("object").size[0]


class Autopilot:
    """The autopilot has one step of delay, lags on thrust and body rate, a PI rate loop and a mixer."""

    def __init__(self) -> None:
        frame, centre = base.xmat.reshape(3, 3), data.subtree_com[base.id]
        levers = [(data.site(rotor.name).xpos - centre) @ frame for rotor in ROTORS]
        effects = [[1, y, -x, rotor.gear[5]] for (x, y, _), rotor in zip(levers, ROTORS, strict=True)]
        self.mixer = np.linalg.pinv(np.transpose(effects))
        self.gain = data.cinert[model.body_rootid == base.id, :3].sum(axis=0) * [35, 35, 15]
        self.thrust_n = FULL_N / INTERFACE["thrust_to_weight"][0]
        self.rate, self.integral = np.zeros(3), np.zeros(3)
        arm = np.array(INTERFACE["nominal_arm_rad"])
        self.delayed = Command(0, self.thrust_n, self.rate, arm, close=False)
        self.closing = False

    def fly(self, command: Command) -> None:
        due, self.delayed = self.delayed, command
        self.thrust_n += 0.36 * (due.thrust_n - self.thrust_n)
        self.rate = self.rate + 0.48 * (due.body_rate - self.rate)
        error = self.rate - data.joint("base").qvel[3:]
        self.integral += self.gain * [12, 12, 4] * error * runtime.period_s
        thrusts = self.mixer @ [self.thrust_n, *(self.gain * error + self.integral)]
        data.ctrl[[rotor.id for rotor in ROTORS]] = thrusts.clip(0, FULL_N / len(ROTORS))
        for name, angle in zip(ARM, due.joint_targets, strict=True):
            data.actuator(name).ctrl = angle
        self.closing = due.close
        opening = INTERFACE["finger_opening_m"][0]
        stop = (opening - WIDTH_M) / 2 if data.eq_active[0] else opening / 2 + 0.01
        travel = 0.11 * runtime.period_s if self.closing else 0
        for servo in map(data.actuator, FINGERS):
            servo.ctrl = min(servo.ctrl[0] + travel, stop)
        mujoco.mj_step(model, data, round(runtime.period_s / model.opt.timestep))
        mujoco.mj_forward(model, data)


def reset(rng: np.random.Generator) -> None:
    mujoco.mj_resetData(model, data)
    qpos, heading = data.joint("object").qpos, np.radians(rng.uniform(-10, 10))
    qpos[:2] = rng.uniform([-0.3, -0.2], [0.3, 0.2])
    start = np.array([-0.7, 0, qpos[2] + 0.15]) - INTERFACE["tool_point_m"] + rng.uniform(-0.1, 0.1, 3)
    data.joint("base").qpos = [*start, np.cos(heading / 2), 0, 0, np.sin(heading / 2)]
    data.joint("base").qvel[:3] = rng.uniform(-0.1, 0.1, 3)
    for name, angle in zip(ARM, INTERFACE["nominal_arm_rad"], strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    runtime.reset()


def render(name: str) -> Frame:
    renderer.update_scene(data, name)
    renderer.enable_depth_rendering()
    depth = renderer.render()
    renderer.enable_segmentation_rendering()
    mask = renderer.render()[..., 0] == model.geom("object").id
    return Frame(depth, mask, runtime.manifest["cameras"][name]["intrinsics"])


def measure() -> State:
    frame, speeds = base.xmat.reshape(3, 3), data.joint("base").qvel
    arm, fingers = ([data.joint(name).qpos[0] for name in names] for names in (ARM, FINGERS))
    return State(speeds[:3] @ frame, speeds[3:].copy(), -frame[2], base.xpos[2], arm, fingers)


def aligned() -> bool:
    error, top = (target.xpos - tool.xpos) @ tool.xmat.reshape(3, 3), model.geom("table_top").id
    level = base.xmat[8] >= np.cos(np.radians(12)) and tool.xmat[8] >= np.cos(np.radians(20))
    near = norm(error) <= 0.015 and abs(error[1]) <= 0.012
    return (
        near and level and all(mujoco.mj_geomDistance(model, data, g, top, 1, None) >= 0.005 for g in ROBOT)
    )


def latch() -> None:
    position, turn, stored = np.zeros(3), np.zeros(4), model.eq_data[0]
    mujoco.mju_negPose(position, turn, gripper.xpos, gripper.xquat)
    mujoco.mju_mulPose(stored[3:6], stored[6:10], position, turn, target.xpos, target.xquat)
    data.eq_active[0] = 1


def lifted(base_at_latch: np.ndarray, target_at_latch: np.ndarray) -> bool:
    speeds = [data.joint(name).qvel for name in ("base", "object")]
    return (
        min(base.xpos[2] - base_at_latch[2], target.xpos[2] - target_at_latch[2]) >= 0.15
        and base.xmat[8] >= np.cos(np.radians(8))
        and norm((target.xpos - target_at_latch)[:2]) <= 0.1
        and all(max(norm(speed[:2]), abs(speed[2])) <= 0.15 for speed in speeds)
    )


def episode(rng: np.random.Generator, seconds: list[float]) -> str:
    reset(rng)
    autopilot, calm, seen, dwell, held, anchors = Autopilot(), deque(maxlen=8), deque(maxlen=8), 0, 0, ()
    for _ in range(400):
        state, frames = measure(), {name: render(name) for name in ("body", "wrist")}
        start = time.thread_time()
        command = runtime.step(state, frames)
        seconds.append(time.thread_time() - start)
        autopilot.fly(command)
        if (
            base.xmat[8] < np.cos(np.radians(45))
            or data.sensor("table_contacts").data[0]
            or data.sensor("floor_contacts").data[0]
        ):
            return "crash"
        if anchors:
            held = held + 1 if lifted(*anchors) else 0
            if held == 10:
                return "success"
            continue
        if INTERFACE["finger_opening_m"][0] - sum(measure().fingers) <= WIDTH_M:
            return "missed"
        slow = norm(data.sensor("tool_velocity").data) <= 0.15 and norm(data.joint("base").qvel[3:]) <= 1
        calm.append(slow and norm(data.joint("object").qvel[:3]) <= 0.01)
        seen.append(any(frame.mask.any() for frame in frames.values()))
        dwell = dwell + 1 if autopilot.closing and any(calm) and any(seen) and aligned() else 0
        if dwell == 3:
            anchors = base.xpos.copy(), target.xpos.copy()
            latch()
    return "timeout"


with renderer:
    durations: list[float] = []
    ends = [episode(np.random.default_rng(i), durations) for i in range(int((sys.argv[2:] or [100])[0]))]
median_ms, p99_ms = 1000 * np.percentile(durations, [50, 99])
print(f"{dict(Counter(ends))}; a step of the runtime takes {median_ms:.2f} ms, and {p99_ms:.2f} ms at p99")

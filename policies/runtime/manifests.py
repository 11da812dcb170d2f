"""Reading an export's manifest. Its envelope is the range of inputs that the policy was trained for."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MANIFEST_FORMAT = ("aerograsp.export", 3)
MAX_DEPTH_M = 6.0
DEFAULT_TABLE_M = 0.75
_NORMAL_START_M, _WIDE_START_M = 1.15, 2.55
_AIRCRAFT_RANGES = (
    "thrust_to_weight",
    "delay_steps",
    "rotor_lag_s",
    "thrust_curve",
    "rate_gain_factor",
    "integral_gain_factor",
    "joint_lag_s",
    "latency_steps",
)


def training_envelope(manifest: dict[str, Any], env_config: dict[str, Any]) -> dict[str, Any]:
    """Work out a manifest's `envelope` from the env config that the policy file records."""
    conditions = [condition for condition, _ in env_config.get("conditions", [])] or [{}]
    tables = [
        height for condition in conditions for height in condition.get("table_height_m", [DEFAULT_TABLE_M])
    ]
    blackout_s = max(condition.get("blackout_s", 0) for condition in conditions)
    used = env_config.get("cameras", manifest["cameras"]) or []
    heights = {
        "support_height_m": [min(tables), max(tables)],
        "altitude_m": [max(round(min(tables) - 0.25, 6), 0), round(max(tables) + 1, 6)],
    }
    return {
        **(dict.fromkeys(heights) if env_config.get("position_input") == "displacement" else heights),
        "start_distance_m": _WIDE_START_M if env_config.get("starts", {}).get("wide") else _NORMAL_START_M,
        "optional_cameras": [
            name for name in used if any(each.get(f"dead_{name}_camera") for each in conditions)
        ],
        "aircraft": _trained_aircraft(conditions, env_config.get("rate_controller", {})),
        "tilt_deg": 45.0,  # a training episode ends there
        "speed_m_s": 3.0,
        "body_rate_rad_s": 3 * max(manifest["action"]["body_rate_rad_s"]),
        "goal_distance_m": 5.0,
        "joint_limits_rad": manifest["action"]["joint_limits_rad"],
        "finger_travel_m": manifest["interface"]["finger_opening_m"][0] / 2,
        "cameras": {
            name: {
                "field_deg": field_deg(camera["pixels"], camera["intrinsics"]).round(2).tolist(),
                "depth_m": [camera["blind_m"], MAX_DEPTH_M],
            }
            for name, camera in manifest["cameras"].items()
            if name in used
        },
        # Latency and lost frames lengthen a blackout, and any policy must tolerate one of 0.3 s.
        "blind_spell_s": min(max(blackout_s + 0.2, 0.4), 0.5),
    }


def _trained_aircraft(conditions: list[dict[str, Any]], controller: dict[str, Any]) -> dict[str, Any]:
    """Return the ranges that a user should compare their aircraft with, since the runtime cannot."""
    ranges = {name: [end for each in conditions for end in each.get(name, ())] for name in _AIRCRAFT_RANGES}
    with_px4 = controller.get("law") == "px4" or any(each.get("px4_rate_loop") for each in conditions)
    gains = {name: value for name, value in controller.items() if name != "law"}
    return {name: [min(ends), max(ends)] for name, ends in ranges.items() if ends} | {
        "px4": gains if with_px4 else None
    }


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = json.loads((folder / "policy.json").read_bytes())
    name, version = MANIFEST_FORMAT
    if manifest.get("format") != name or manifest.get("version") not in range(1, version + 1):
        raise ValueError(f"{folder} is not an export of format version 1 to {version}")
    if manifest["version"] == 1:
        # Version 1 has no envelope. The training config is in the policy file's JSON header, after its 8-byte
        # length.
        with (folder / "policy.safetensors").open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        provenance = json.loads(header["__metadata__"]["aerograsp"])["provenance"]
        manifest["envelope"] = training_envelope(manifest, provenance.get("recipe", {}).get("world", {}))
    if manifest["version"] == 2:
        manifest["envelope"] |= {"start_distance_m": _NORMAL_START_M, "optional_cameras": []}
    return manifest


def field_deg(pixels: ArrayLike, intrinsics: ArrayLike) -> NDArray:
    focal, centre = np.split(np.asarray(intrinsics), 2)
    return np.degrees(np.arctan2(centre + 0.5, focal) + np.arctan2(pixels - centre - 0.5, focal))

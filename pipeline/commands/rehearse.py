"""`rehearse` runs the exported flight program against the simulated aircraft, over MAVLink on loopback."""

import json
import tempfile
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import pandas as pd

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.core.text_table import text_table
from aerograsp.pipeline.evaluation.export_files import MANIFEST_FILE, export_files
from aerograsp.pipeline.evaluation.lookup import find_policy
from aerograsp.pipeline.evaluation.metadata import describe, env_metadata, policy_metadata
from aerograsp.pipeline.settings.changes import changes_to_scoring
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import local_out
from aerograsp.policies.runtime import Limits

FLIGHTS_FILE, RECORDING_FILE = "flights.csv", "flight.mcap"


def rehearse(settings: Settings, env_configs: EnvConfigs) -> None:
    try:
        from aerograsp.pipeline.rehearsal.flight import Plan, rehearse_flight
        from aerograsp.policies.flight.program import require_flyable
    except ImportError as error:
        raise BadInput(f"rehearse needs the extra aerograsp[flight], and libusb: {error}") from error
    policy, file = find_policy(settings.policy, settings, env_configs)
    require(policy.uses_cameras, f"rehearse needs a student, and {settings.policy!r} is a teacher")
    rehearsal = settings.rehearsal
    env_config = replace(env_configs.scored(settings.condition, with_cameras=True), clutter=True)
    files = export_files(file, env_config)
    manifest = json.loads(files[MANIFEST_FILE])
    try:
        require_flyable(manifest)
    except ValueError as error:
        raise BadInput(f"the flight program cannot fly {settings.policy!r}: {error}") from error
    identity = [
        manifest["weights"],
        settings.condition,
        settings.start,
        asdict(rehearsal),
        changes_to_scoring(settings),
    ]
    out = local_out(settings, f"rehearse-{digest_of(identity)}")
    scored = policy_metadata(settings.policy, file) | env_metadata(env_configs, settings.object)
    print(f"Rehearsing {describe(scored | {'condition': settings.condition})}\n", flush=True)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in files.items():
            Path(scratch, name).write_bytes(data)
        recording = Path(scratch, RECORDING_FILE)
        for fault, episode in product(rehearsal.faults or [""], range(rehearsal.flights)):
            recording.unlink(missing_ok=True)
            row = rehearse_flight(
                Plan(Path(scratch), env_config, settings.eval_seeds[0], episode, fault, recording)
            )
            print(f"Flight {episode}: {row['message']}; the simulator's ending is {row['end']}", flush=True)
            rows.append(row)
            out.write(FLIGHTS_FILE, pd.DataFrame(rows).to_csv(index=False, float_format="%.3f").encode())
        out.write(RECORDING_FILE, recording.read_bytes())
    print(
        f"\n{_summary(pd.DataFrame(rows), manifest['envelope']['blind_spell_s'])}\n\nSaved in"
        f" {out.location()}"
    )


def _summary(flights: pd.DataFrame, blind_spell_s: float) -> str:
    if not flights["fault"].any():
        lifts = ((flights["end"] == "success") & (flights["supervisor"] == "lifted")).sum()
        return f"{lifts} of {len(flights)} flights were lifts, by both the simulator and the supervisor"
    limits_s = {
        "lost_target": blind_spell_s,
        "stale_state": Limits.state_age_s,
        "repeated_frame": Limits.frame_age_s,
        "late_step": Limits.step_s,
    }
    rows = []
    for fault, group in flights.groupby("fault", sort=False):
        caused, limit_s = group.dropna(subset="fault_s"), limits_s.get(fault, 0.0)
        delay_s = caused["last_rates_s" if fault == "pilot" else "hold_s"] - caused["fault_s"] - limit_s
        rows.append(
            {
                "Fault": fault,
                "Caused": f"{len(caused)}/{len(group)}",
                "Named": str((caused["supervisor"] == fault).sum()),
                "Holds": str(caused["hold_s"].count()),
                "Limit s": f"{limit_s:g}",
                "Latest, s past the limit": f"{delay_s.max():.3f}",
                "Rates after hold": str(group["rates_after_hold"].sum()),
            }
        )
    return text_table(rows)

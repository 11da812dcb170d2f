"""`runs` lists a home's experiments."""

import textwrap
from collections import Counter
from datetime import datetime
from statistics import fmean

from mlflow.entities import Run
from tabulate import tabulate

from aerograsp.pipeline.core.display import size_text
from aerograsp.pipeline.core.text_table import MAX_COLUMNS
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.places import storage_to_read
from aerograsp.pipeline.tracking.experiments import Experiments, TrackedExperiment, seed_of
from aerograsp.pipeline.tracking.keyed_runs import stage_key
from aerograsp.pipeline.tracking.runs import CHANGES_TAG
from aerograsp.pipeline.tracking.seed_runs import LAST_STUDENT_STAGE

_MAX_CHANGES = 10
_NOTE = """Each success rate is a mean over the seeds: the teacher's under dr, the student's under dr_camera.
A * marks a rate from validation, which has few episodes. A shared stage counts in every size."""


def runs(settings: Settings, env_configs: EnvConfigs) -> None:
    experiments, storage = Experiments(settings), storage_to_read(settings)
    if not (found := experiments.all()):
        print(f"There are no experiments in {experiments.place}; train first, or choose another home=")
        return
    sizes: Counter[str] = Counter()  # by the key that ends a stage's folder
    for name, size in (storage.sizes("stages") | storage.sizes("nightly")).items():
        sizes[name.rpartition("/")[0].rpartition("-")[2]] += size
    # A name is never wrapped, so that it can be copied.
    lines = tabulate(
        [_row(experiment, sizes) for experiment in found], "keys", disable_numparse=True
    ).splitlines()
    print(*lines[:2], sep="\n")
    for line, experiment in zip(lines[2:], found, strict=True):
        print(line)
        if (changes := _changes(experiment)) != "none":
            print(
                textwrap.fill(
                    f"changed: {changes}",
                    MAX_COLUMNS,
                    initial_indent="    ",
                    subsequent_indent="    ",
                    break_on_hyphens=False,
                )
            )
    print(f"\n{_NOTE}\nThe stages in {storage.location()} take {size_text(sizes.total())}.")


def _row(experiment: TrackedExperiment, sizes: Counter[str]) -> dict[str, str]:
    info, data = experiment.run.info, experiment.run.data
    students = experiment.finished(LAST_STUDENT_STAGE)
    return {
        "Date": f"{datetime.fromtimestamp(info.start_time / 1000):%Y-%m-%d %H:%M}",
        "Seeds": data.params["seeds"].strip("[]").replace(" ", ""),
        "Teacher": _rate(experiment.finished("evaluation/teacher-dr"), experiment.teachers()),
        "Student": _rate(experiment.finished("evaluation/student-dr_camera"), students),
        "Size": size_text(sum(sizes[key] for key in {stage_key(run) for run in experiment.stages})),
        "Name": info.run_name if info.status == "FINISHED" else f"{info.run_name} ({info.status.lower()})",
    }


def _changes(experiment: TrackedExperiment) -> str:
    changes = experiment.run.data.tags.get(CHANGES_TAG, "see its config.json").split()
    if len(changes) > _MAX_CHANGES:
        changes[_MAX_CHANGES:] = [f"and {len(changes) - _MAX_CHANGES} more"]
    return " ".join(changes)


def _rate(scores: list[Run], policies: list[Run]) -> str:
    """Format the mean success rate. A search or a study has several policies a seed, and no one rate."""
    seeds = list(map(seed_of, policies))
    if not seeds or len(seeds) > len(set(seeds)):
        return "-"
    if list(map(seed_of, scores)) == seeds:
        return f"{fmean(run.data.metrics['test/success_pct'] for run in scores):.2f}%"
    return f"{100 * fmean(run.data.metrics['validation/success'] for run in policies):.1f}%*"

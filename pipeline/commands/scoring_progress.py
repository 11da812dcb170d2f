"""Scoring a cell in this process while the terminal shows how far it is."""

import time

import pandas as pd

from aerograsp.pipeline.core.display import duration_text, status
from aerograsp.pipeline.evaluation.cell import Cell
from aerograsp.pipeline.training.agents import Agent
from aerograsp.policies.networks.policy import Policy


def score_with_progress(cell: Cell, policy: Policy | Agent) -> pd.DataFrame:
    start, blocks = time.monotonic(), len(cell.blocks())
    finished: list[tuple[float, pd.Series]] = []  # the time and the successes of each block

    def describe() -> str:
        now, so_far = time.monotonic(), list(finished)
        text = f"Scoring: {len(so_far) / blocks:.0%} after {duration_text(now - start)}"
        if not so_far:
            return text
        successes = pd.concat([column for _, column in so_far])
        end = start + (so_far[-1][0] - start) * blocks / len(so_far)
        to_go = duration_text(max(end - now, 0))
        return f"{text}, success {successes.mean():.1%} of {len(successes)}, about {to_go} to go"

    with status(describe):
        return cell.score(policy, lambda table: finished.append((time.monotonic(), table["success"])))

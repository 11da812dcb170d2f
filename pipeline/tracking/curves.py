"""Sending a growing history to an MLflow run, with no gap and no repeat."""

import json
import time
from dataclasses import asdict, dataclass

from mlflow import MlflowClient
from mlflow.entities import Metric

from aerograsp.pipeline.core.digests import digest_of
from aerograsp.pipeline.core.progress import History


@dataclass(frozen=True)
class _SentRows:
    """The rows of a history that were last sent to its run."""

    first: int = 0
    end: int = 0
    time_ms: int = 0
    digest: str = digest_of([])
    """The digest of the history up to `end`."""


class CurveLog:
    """The writer of one history to one run. A tag of the run records what was last sent.

    A kill or an outage can fall between any two writes, even within one `log_batch`. So each write is safe to
    repeat: MLflow keeps one copy of a point that is sent again with the same timestamp.
    """

    def __init__(self, client: MlflowClient, run_id: str, tag: str) -> None:
        self._client, self.run_id, self._tag = client, run_id, tag
        self._sent: int | None = None

    def send(self, history: History) -> bool:
        """Add the rows that the run lacks. Return False if the run holds the rows of another history."""
        sent, self._sent = self._sent, None  # If a write fails, the count stays unknown.
        if sent is None:
            rows = _SentRows(**json.loads(self._client.get_run(self.run_id).data.tags.get(self._tag, "{}")))
            if rows.digest != digest_of(history[: rows.end]):
                return False
            sent = self._log(history, rows)  # An earlier command may have been killed as it sent these.
        if sent < len(history):
            rows = _SentRows(sent, len(history), int(1000 * time.time()), digest_of(history))
            self._client.set_tag(self.run_id, self._tag, json.dumps(asdict(rows)))
            sent = self._log(history, rows)
        self._sent = sent
        return True

    def _log(self, history: History, rows: _SentRows) -> int:
        points = [
            Metric(name, value, rows.time_ms, step)
            for step, values in history[rows.first : rows.end]
            for name, value in values.items()
        ]
        self._client.log_batch(self.run_id, points)
        return rows.end

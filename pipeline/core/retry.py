"""Retrying a call through an outage of a service."""

import sys
from collections.abc import Callable
from typing import TypeVar

import tenacity

from .errors import RunFailed, without_secrets

T = TypeVar("T")


def retry(
    service: str, patience_s: float, is_outage: Callable[[BaseException], bool], work: Callable[[], T]
) -> T:
    """Call `work` until it succeeds, through an outage of up to `patience_s`. It must be safe to repeat."""

    def announce(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 2:
            print(
                without_secrets(f"{service} is unreachable; waiting up to {patience_s:g} s"), file=sys.stderr
            )

    attempts = tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_outage),
        # There are always two attempts, since an idle connection can fail once without an outage.
        stop=tenacity.stop_after_delay(patience_s) & tenacity.stop_after_attempt(2),
        wait=tenacity.wait_exponential(0.25, max=2),
        before_sleep=announce,
    )
    try:
        return attempts(work)
    except tenacity.RetryError as error:
        cause = error.last_attempt.exception()
        raise RunFailed(without_secrets(f"cannot reach {service}: {cause}")) from None

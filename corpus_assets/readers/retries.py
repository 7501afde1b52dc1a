"""Retries a remote action after transient failures, and turns permanent ones into errors with a remedy."""

import re
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from corpus_assets.errors import DISK_FULL, CorpusError, TransientError

ATTEMPTS = 4
FIRST_PAUSE = 1.0  # seconds; each pause is twice the one before
LONGEST_PAUSE = 600  # the Hub's rate limits last five minutes

Result = TypeVar("Result")


def retrying(where: str, options: dict[str, Any], action: Callable[[], Result]) -> Result:
    """Call `action` up to `ATTEMPTS` times, with backoff, and return its result.

    The values of `options` may be credentials, so they are removed from error messages.
    """
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return action()
        except ImportError as error:
            raise CorpusError(f"{where}: {error}; for s3://, install the package with its s3 extra") from None
        except CorpusError:
            raise
        except Exception as error:  # each filesystem raises its own client's errors
            if isinstance(error, OSError) and error.errno in DISK_FULL:
                raise
            cause = error.__cause__ if isinstance(error, ConnectionFailure) and error.__cause__ else error
            if refusal := _refusal(where, cause):
                raise CorpusError(_without_secrets(f"{where}: {refusal}", options)) from None
            asked = _asked_pause(getattr(getattr(cause, "response", None), "headers", None) or {})
            if attempt == ATTEMPTS or asked > LONGEST_PAUSE:
                remedy = (
                    f"the server asks for a pause of {asked:,.0f} s" if asked else "check the network and the server"
                )
                message = f"{where}: {type(cause).__name__}: {cause}; {remedy}, then try again (tried {attempt} times)"
                raise TransientError(_without_secrets(message, options)) from None
        time.sleep(max(asked, FIRST_PAUSE * 2 ** (attempt - 1)))
    raise AssertionError("unreachable")


class ConnectionFailure(Exception):
    """Carries a remote filesystem's error past the readers, which would take an OSError for damage to the file."""


def _refusal(where: str, error: BaseException) -> str | None:
    """Return the cause and the remedy of an error that retrying cannot fix, or None if it may be transient."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403) and where.startswith("hf://"):
        return (
            f"the Hub refuses access (HTTP {status}), so the data set is gated, private or misspelled; accept its "
            "terms on its page, and set HF_TOKEN to a token that has access to it"
        )
    if status in (401, 403):
        return f"the server refuses access (HTTP {status}); check the credentials under storage_options"
    if status in (404, 410):
        return f"the server does not have it (HTTP {status}); check the address"
    if isinstance(error, ValueError) and str(error).startswith("Protocol not known"):
        return f"{error}; correct the start of the URL"
    if isinstance(error, FileNotFoundError | PermissionError):
        return f"{type(error).__name__}: {error}; check the address and the credentials"
    return None


def _asked_pause(headers: Mapping[str, str]) -> float:
    """Return the seconds to wait that a response asks for in Retry-After, or in the Hub's RateLimit header."""
    if limit := re.search(r"r=0\s*;\s*t=(\d+)", headers.get("RateLimit", "")):
        return float(limit[1])
    asked = headers.get("Retry-After", "0").strip()
    try:
        return float(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0


def _without_secrets(message: str, options: Any) -> str:
    if isinstance(options, dict):
        for value in options.values():
            message = _without_secrets(message, value)
    elif isinstance(options, str) and len(options) > 3:
        message = message.replace(options, "***")
    return re.sub(r"((?:https?://|url: /)[^\s?'\"]+)\?[^\s'\"]+", r"\1", message)  # signed URLs

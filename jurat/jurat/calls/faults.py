"""What a failed call means: try again, give up on this row, or fetch a person."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from math import isfinite
from typing import Any

from jurat.errors import clip
from jurat.jsonio import as_text
from jurat.results import Answer, Outcome

MAX_REPLY = 16 * 2**20
_SPENT_CODE = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_|billing_error")
_SPENT_MESSAGE = ("You have reached your specified", "Your credit balance is too low")
_BAD_SETTING = re.compile(r"model_not_found|invalid_api_key|(unsupported|unknown)_(parameter|value)|^API key not valid")
_ABOUT_THE_ROW = re.compile(r"content_filter|moderation|flagged|context.(length|size|window)|too long", re.I)
_ABOUT_THE_PROMPT = re.compile(r"invalid_prompt|_policy|image_|_image")  # codes of OpenAI's Responses
_WRONG_SETTING = (401, 404, 405, 407)
_ADVICE = {
    401: "Check the key in the variable that `key_env` names",
    403: "Check that the key may use this model",
    404: "Check `model`, and that `endpoint` is the base URL, which often ends in /v1",
}


class Kind(Enum):
    PASSING = auto()  # try again
    TIMEOUT = auto()  # try again, but fewer times: each try is slow and may be billed
    THROTTLED = auto()  # try again, more slowly
    UNREACHABLE = auto()  # an outage, or a wrong URL if the endpoint has never answered
    REJECTED = auto()  # this row's fault, unless every row gets the same
    DENIED = auto()  # a wrong key or model, unless the endpoint has worked and few rows get it
    BAD_ROW = auto()  # this row's fault
    FATAL = auto()  # needs a person


class Fault(Exception):
    def __init__(self, kind: Kind, message: str, wait: float = 0, *, status: int = 0, advice: str = "") -> None:
        super().__init__(f"{message}. {advice}" if advice else message)
        self.said = message
        self.billed: Answer | None = None  # what a reply cost, if one came but could not be used
        self.kind = kind
        self.outcome: Outcome = "error"
        self.wait = wait
        self.status = status


class Halted(Exception):
    """The endpoint needs a person. What depends on it waits for the run to be resumed."""

    def __init__(self, reason: str, *, tried: bool) -> None:
        super().__init__(reason)
        self.tried = tried


def too_large() -> Fault:
    return Fault(Kind.BAD_ROW, f"the reply is larger than {MAX_REPLY >> 20} MiB")


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault:
    """Read an error reply."""
    error = _error_in(body)
    if status < 300:  # an error inside a 200 may carry the status that it should have had
        code = error.get("code") if isinstance(error, dict) else None
        named = 429 if code == "rate_limit_exceeded" else 400 if _ABOUT_THE_PROMPT.search(str(code)) else 500
        status = code if isinstance(code, int) and code >= 400 else named
    said = as_text(error.get("message") or error if isinstance(error, dict) else error)[:4000]
    message = f"HTTP {status}: {clip(' '.join(said.split()), 300).rstrip('.')}".rstrip(": ")
    # Codes decide, and the message only by how it starts: it may echo the row's text.
    labels, wait = f"{said[:20]} {_codes(error)}", asked_wait(headers)
    if _SPENT_CODE.search(_codes(error)) or said.startswith(_SPENT_MESSAGE) or (status == 402 and not wait):
        return Fault(Kind.FATAL, f"{message}. The quota or credit is spent")
    if 300 <= status < 400:
        return Fault(Kind.FATAL, f"HTTP {status}. Redirects are not followed: set `endpoint` to the final URL")
    retry = headers.get("x-should-retry")
    if retry == "true" or (retry != "false" and (status in (402, 408, 409, 429) or status >= 500)):
        return Fault(Kind.THROTTLED if status == 429 else Kind.PASSING, message, wait)
    is_of_the_row = _ABOUT_THE_ROW.search(f"{said} {labels}") or _ABOUT_THE_PROMPT.search(_codes(error))
    if status not in _WRONG_SETTING and (status == 413 or is_of_the_row):
        fault = Fault(Kind.BAD_ROW, message)
        fault.outcome = "filtered" if "content_filter" in labels else "error"
        return fault
    if status in _WRONG_SETTING or status == 403 or _BAD_SETTING.search(labels):
        advice = _ADVICE.get(status, "Check `model`, `endpoint` and `params`")
        return Fault(Kind.FATAL if status == 401 else Kind.DENIED, message, status=status, advice=advice)
    return Fault(Kind.REJECTED, message, status=status)


def _codes(error: Any) -> str:
    if not isinstance(error, dict):
        return ""
    details = error.get("details")
    return f"{error.get('type')} {error.get('code')} {details.get('error_code') if isinstance(details, dict) else ''}"


def _error_in(body: Any) -> Any:
    if isinstance(body, list) and body:  # Gemini wraps its error in an array
        body = body[0]
    return body.get("error") or body if isinstance(body, dict) else body


def asked_wait(headers: Mapping[str, str]) -> float:
    """The seconds that the server asked for, or 0."""
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if isfinite(seconds := float(headers[name]) / scale):
                return max(0, seconds)
    with suppress(KeyError, ValueError, TypeError):
        return max(0, (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds())
    return 0

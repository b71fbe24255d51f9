"""Whose fault an error is, judged from the error as the provider or the CLI worded it."""

from __future__ import annotations

import re
import time

from inspan.core.model.text import clip
from inspan.core.model.worker import Report

_MAX_CHARS = 2000
_SECONDS = {"ms": 0.001, "milli": 0.001, "d": 86400, "h": 3600, "m": 60, "s": 1}
LONG_WAIT = 300
"""Seconds. A provider that asks for a longer wait is at a usage limit, and another worker may as well take the job."""

# Patterns stay text until they are used, so that importing this module compiles nothing.
_STATUS = r"(?:^|\bstatus(?: code)?:? |\bhttp |\berror:? \(?|\"code\": ?)([45]\d\d)\b"
_SPAN = rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})[a-z]*"
_WAIT = rf"(?:resets?|try again|retry) (?:in|after) (?:~|about )?((?:{_SPAN},? ?(?:and )?)+)"
_OVERFLOW = r"context.(?:window|length)|prompt is too long|input token count|maximum context"
_USAGE_LIMIT = (
    r"(?<!not your )usage.?limit|hit your [\w -]*limit|spend(?:ing)?.(?:limit|cap)"
    r"|daily (?:\w+ )?(?:quota|limit)|per.?day|quota will reset"
)
_NEVER_FITS = r"request too large for .{0,200}tokens per"
# Vertex AI's quotas for a base model are by the minute, though not all of them say so.
_BRIEF_LIMIT = r"per.?min|per_base_model|throttling|too many tokens, please wait"
_CLOUD_LOGIN = (
    r"security token|could not load (?:the default |aws )?credentials|invalid_grant|invalid_rapt|sso session"
    r"|accessdenied|unrecognizedclient"
)
_BILLING = (
    r"insufficient.(?:quota|credits|balance|funds)|credit balance|out of credits|quota exceeded"
    r"|exceeded your current quota|billing|payment required|upgrade to plus"
)
_LOGIN = (
    r"unauthori[sz]ed|unauthenticated|authentication|auth method|missing environment variable|no models available"
    r"|api.key\b.{0,20}\b(?:invalid|not valid|expired|missing)|(?:invalid|incorrect|no|missing) (?:x-)?api.key"
    r"|_api_key\b|not (?:logged|signed) in|(?:log|sign) in again|/login|token.{0,30}(?:expired|revoked|refreshed)"
)
_OUTAGE = (
    r"rate.?limit|too many requests|resource.{0,10}exhausted|overloaded|high demand|at capacity|unavailable"
    r"|server.(?:had an )?error|internal.error|bad gateway|timed? ?out|connection|cannot connect|unable to connect"
    r"|network|fetch failed|socket|stream (?:disconnected|ended|closed)|(?:^|error: )terminated\b|reconnecting"
    r"|\b(?:econn\w+|enotfound|eai_again|etimedout)\b"
)


def diagnose(error: str, *, status: int | None, login: str | None, at: float | None) -> Report:
    """The order of the tests matters: one error often has the words of several kinds."""
    reason = clip(error.strip(), _MAX_CHARS)
    text = reason.lower()
    if status is None and (stated := re.search(_STATUS, text)):
        status = int(stated[1])
    wait = _stated_wait(text)
    if re.search(_USAGE_LIMIT, text) or (wait or 0) > LONG_WAIT:
        after_wait = None if wait is None else (time.time() if at is None else at) + wait
        epoch = re.search(r"resets_?at\W{1,6}(\d{10})\b", text)
        return Report("blocked", reason=reason, resets_at=float(epoch[1]) if epoch else after_wait)
    # One request that is over the account's limit for a minute: no wait mends that.
    if re.search(_NEVER_FITS, text):
        return Report("blocked", reason=reason)
    # A limit per minute is often worded with "quota" and "billing" too.
    if wait is not None or re.search(_BRIEF_LIMIT, text):
        return Report("outage", reason=reason)
    # The CLI's login command does not renew a cloud's credentials.
    if status == 402 or re.search(_BILLING, text) or re.search(_CLOUD_LOGIN, text):
        return Report("blocked", reason=reason)
    if status in (408, 429) or (status or 0) >= 500:
        return Report("outage", reason=reason)
    if status in (401, 403) or re.search(_LOGIN, text):
        return Report("blocked", reason=reason, fix=login)
    if status is None and re.search(_OUTAGE, text) and not re.search(_OVERFLOW, text):
        return Report("outage", reason=reason)
    return Report("crashed", reason=reason)


def _stated_wait(text: str) -> float | None:
    """The seconds in "try again in 864ms", "retry after 60 seconds" or "resets in 3h30m"."""
    wait = re.search(_WAIT, text)
    return wait and sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_SPAN, wait[1]))

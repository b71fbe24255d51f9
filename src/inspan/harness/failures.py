"""Whose fault an error is, judged from the error as the provider or the CLI worded it."""

from __future__ import annotations

import re
import time

from inspan.core.model.text import clip
from inspan.core.model.worker import Report

_MAX_CHARS = 2000
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

# Patterns stay text until they are used, so that importing this module compiles nothing.
_STATUS = r"(?:^|\bstatus(?: code)?:? |\bhttp |\berror:? \(?|\"code\": ?)([45]\d\d)\b"
_OVERFLOW = r"context.(?:window|length)|prompt is too long|input token count|maximum context"
_USAGE_LIMIT = (
    r"(?<!not your )usage.?limit|hit your [\w -]*limit|spend(?:ing)?.(?:limit|cap)"
    r"|daily quota|per.?day|quota will reset"
)
_BRIEF_LIMIT = r"per.?min|(?:retry|try again) (?:in|after) [\d.]+ ?m?s"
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
    if re.search(_USAGE_LIMIT, text):
        return Report("blocked", reason=reason, resets_at=_reset_time(text, time.time() if at is None else at))
    # A limit per minute is often worded with "quota" and "billing" too.
    if re.search(_BRIEF_LIMIT, text):
        return Report("outage", reason=reason)
    if status == 402 or re.search(_BILLING, text):
        return Report("blocked", reason=reason)
    if status in (408, 429) or (status or 0) >= 500:
        return Report("outage", reason=reason)
    if status in (401, 403) or re.search(_LOGIN, text):
        return Report("blocked", reason=reason, fix=login)
    if status is None and re.search(_OUTAGE, text) and not re.search(_OVERFLOW, text):
        return Report("outage", reason=reason)
    return Report("crashed", reason=reason)


def _reset_time(text: str, at: float) -> float | None:
    if epoch := re.search(r"resets_?at\W{1,6}(\d{10})\b", text):
        return float(epoch[1])
    if wait := re.search(r"(?:resets?|try again|retry) (?:in|after) ~?((?:\d+(?:\.\d+)? ?[dhms][a-z]*,? ?)+)", text):
        return at + sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+) ?([dhms])", wait[1]))
    return None

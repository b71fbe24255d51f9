"""A throwaway home and environment that point the five agent CLIs at a scripted model, and nowhere else."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from inspan.testing.server import ModelServer

_KEY = "scripted"
_MODEL = "scripted-model"
_DOLLARS_PER_MILLION = {"input": 3, "output": 15}
"""The price of the model that Claude Code is set to, given to Pi and OpenCode too."""


def agent_env(home: Path, server: ModelServer, programs: str | os.PathLike[str]) -> dict[str, str]:
    """Write each CLI's settings under `home`, and return the whole environment to run them in.

    `programs` is the folder that holds the CLIs and Node, or several joined as in PATH. Nothing is taken from this
    process's environment. Telemetry, update checks, side requests and retries (but for OpenCode's, which have no
    switch) are off, so that each scripted turn answers one step of the agent.
    """
    home = home.resolve()
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.pathsep.join([os.fspath(programs), str(Path(sys.executable).parent), os.defpath]),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
    }
    setups = {"claude": _claude, "codex": _codex, "pi": _pi, "opencode": _opencode, "gemini": _gemini}
    for name, setup in setups.items():
        environment |= setup(home, f"{server.url}/cli/{name}")
    return environment


def _save(path: Path, settings: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings if isinstance(settings, str) else json.dumps(settings))


def _claude(home: Path, url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        # With an API key in its place, Claude Code shows a usage limit as a plain 429.
        "CLAUDE_CODE_OAUTH_TOKEN": _KEY,
        "ANTHROPIC_MODEL": "claude-sonnet-4-6",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_TMPDIR": str(home / "tmp"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }


def _codex(home: Path, url: str) -> dict[str, str]:
    settings = {
        "model": _MODEL,
        "model_provider": "scripted",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        # Else a test's own folders, under /tmp, are writable whatever the job says, and a kill leaves litter in /tmp.
        "sandbox_workspace_write.exclude_slash_tmp": True,
        "features.apps": False,
        "features.plugins": False,
        "features.unbounded_connection_retries": False,
    }
    provider = {
        "name": "scripted",
        "base_url": f"{url}/v1",
        "wire_api": "responses",
        "env_key": "SCRIPTED_KEY",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    }
    settings |= {f"model_providers.scripted.{key}": value for key, value in provider.items()}
    _save(home / ".codex/config.toml", "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return {"SCRIPTED_KEY": _KEY}


def _pi(home: Path, url: str) -> dict[str, str]:
    model = {"id": _MODEL, "cost": {**_DOLLARS_PER_MILLION, "cacheRead": 0, "cacheWrite": 0}}
    # Over the Anthropic API, Pi drops the headers that tell a usage limit from any other 429.
    provider = {"api": "openai-responses", "baseUrl": f"{url}/v1", "apiKey": _KEY, "models": [model]}
    _save(home / ".pi/agent/models.json", {"providers": {"scripted": provider}})
    settings = {"defaultProvider": "scripted", "defaultModel": _MODEL, "retry": {"enabled": False}}
    _save(home / ".pi/agent/settings.json", settings)
    return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"}


def _opencode(home: Path, url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": _KEY},
        "models": {_MODEL: {"cost": _DOLLARS_PER_MILLION, "limit": {"context": 128_000, "output": 8192}}},
    }
    settings = {
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "model": f"scripted/{_MODEL}",
        "agent": {"title": {"disable": True}},
        "share": "disabled",
    }
    _save(home / ".config/opencode/opencode.json", settings)
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    # Online, OpenCode installs its plugin package from npm as it starts.
    return {"npm_config_offline": "true"} | {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}


def _gemini(home: Path, url: str) -> dict[str, str]:
    settings = {
        "general": {"maxAttempts": 1, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-pro"},  # The default, "auto", spends a request on choosing a model.
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    _save(home / ".gemini/settings.json", settings)
    # Not in the environment, where Pi would find it and offer Google's own servers.
    _save(home / ".gemini/.env", f"GEMINI_API_KEY={_KEY}\n")
    # Without the last, Gemini CLI starts a second Node process, only to raise its heap limit.
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_NO_RELAUNCH": "1"}

"""Which credential each CLI will use, by its own order of preference. Each phrase holds names, never a value."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspan.harness.environment import folder_of, setting, table

_CLAUDE_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Vertex AI", "FOUNDRY": "Microsoft Foundry"}
_GEMINI_METHODS = {
    "oauth-personal": "your Google login",
    "vertex-ai": "Google Vertex AI",
    "gateway": "the gateway in GOOGLE_GEMINI_BASE_URL",
    "gemini-api-key": "a Gemini API key",
    "compute-default-credentials": "this machine's Google Cloud account",
}
_KEY_VARIABLES = {"google": "GEMINI_API_KEY", "gemini": "GEMINI_API_KEY"}


def claude(env: Mapping[str, str]) -> str | None:
    folder = folder_of(env, "CLAUDE_CONFIG_DIR", ".claude")
    env = {**env, **table(folder / "settings.json", "env")}
    for cloud, name in _CLAUDE_CLOUDS.items():
        if str(env.get(f"CLAUDE_CODE_USE_{cloud}")).lower() in ("1", "true", "yes", "on"):
            return f"{name} (CLAUDE_CODE_USE_{cloud})"
    for variable in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if env.get(variable):
            return f"{variable}, which overrides any subscription"
    if setting(folder / "settings.json", "apiKeyHelper"):
        return "the key from apiKeyHelper, which overrides any subscription"
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "the subscription in CLAUDE_CODE_OAUTH_TOKEN"
    if setting(folder / ".credentials.json", "claudeAiOauth"):
        return "your Claude login"
    if setting(folder_of(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json", "primaryApiKey"):
        return "the API key of your Console login"
    return None


def codex(env: Mapping[str, str]) -> str | None:
    folder = folder_of(env, "CODEX_HOME", ".codex")
    name = str(setting(folder / "config.toml", "model_provider") or "openai")
    provider = table(folder / "config.toml", "model_providers", name)
    if variable := provider.get("env_key"):
        return f"{variable}, at the provider {name}" if variable in env else None
    if name != "openai" and not provider.get("requires_openai_auth"):
        return f"the provider {name} in its config.toml"
    if env.get("CODEX_API_KEY"):  # OPENAI_API_KEY is used only to log in.
        return "CODEX_API_KEY, which overrides any ChatGPT login"
    login = table(folder / "auth.json")
    if login.get("OPENAI_API_KEY") and login.get("auth_mode") in (None, "apikey"):
        return "the API key of your Codex login"
    return "your ChatGPT login" if login.get("tokens") else None


def gemini(env: Mapping[str, str]) -> str | None:
    folder = folder_of(env, "GEMINI_CLI_HOME", "") / ".gemini"
    offered = {
        "oauth-personal": env.get("GOOGLE_GENAI_USE_GCA") == "true",
        "vertex-ai": env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true",
        "gateway": env.get("GOOGLE_GEMINI_BASE_URL"),
        "gemini-api-key": env.get("GEMINI_API_KEY"),
    }
    chosen = setting(folder / "settings.json", "security", "auth", "selectedType")
    method = str(chosen or next(filter(offered.get, offered), ""))
    return "GEMINI_API_KEY" if method == "gemini-api-key" and offered[method] else _GEMINI_METHODS.get(method)


def pi(env: Mapping[str, str], model: str | None) -> str | None:
    folder = folder_of(env, "PI_CODING_AGENT_DIR", ".pi/agent")
    provider = _provider_of(model) if model else setting(folder / "settings.json", "defaultProvider")
    if not isinstance(provider, str):
        return None
    in_settings = setting(folder / "models.json", "providers", provider, "apiKey")
    return (
        _saved(folder / "auth.json", provider)
        or (f"the {provider} key in its models.json" if in_settings else None)
        or key_variable(env, provider)
    )


def opencode(env: Mapping[str, str], model: str | None) -> str | None:
    settings = folder_of(env, "XDG_CONFIG_HOME", ".config") / "opencode/opencode.json"
    if not (provider := _provider_of(model or setting(settings, "model"))):
        return None
    if setting(settings, "provider", provider, "options", "apiKey"):
        return f"the {provider} key in its opencode.json"
    logins = folder_of(env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json"
    return _saved(logins, provider) or key_variable(env, provider)


def key_variable(env: Mapping[str, str], provider: str) -> str | None:
    variable = _KEY_VARIABLES.get(provider) or f"{provider.upper().replace('-', '_')}_API_KEY"
    return variable if env.get(variable) else None


def _provider_of(model: Any) -> str | None:
    return model.partition("/")[0] if isinstance(model, str) and "/" in model else None


def _saved(logins: Path, provider: str) -> str | None:
    kind = setting(logins, provider, "type")
    return kind and (f"your {provider} login" if kind == "oauth" else f"your saved {provider} key")

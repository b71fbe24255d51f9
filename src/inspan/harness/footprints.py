"""What each CLI needs of the machine that it runs on: its state, its ways to log in, and its secret variables.

A sandbox gives a CLI its own footprint, and hides the others'. Only the user's own settings are read here, never a
project's, which come with a clone.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

from inspan.harness.environment import folder_of, setting, table

Env: TypeAlias = Mapping[str, str]

FILLINGS = {".opencode/.gitignore": "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"}
"""OpenCode makes this file in each folder of settings, and exits 1 if it cannot."""
_REFERENCE = re.compile(r"(?:\$\{?|\{env:)([A-Za-z_]\w*)")
_TRANSIENT = ("*.lock", "*.lock.*", "*.tmp", "*.tmp.*")
_PROVIDER_VARIABLES = {
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "huggingface": ("HF_TOKEN",),
    "vercel": ("AI_GATEWAY_API_KEY",),
    "cloudflare": ("CLOUDFLARE_API_KEY", "CLOUDFLARE_ACCOUNT_ID", "CLOUDFLARE_GATEWAY_ID"),
    "moonshot": ("MOONSHOT_API_KEY",),
    "together": ("TOGETHER*_API_KEY",),
}
_CS_DARWIN_USER_CACHE_DIR = 65538
_USUAL_PROVIDERS = "anthropic openai google openrouter mistral groq xai deepseek cerebras opencode".split()


@dataclass(frozen=True, kw_only=True)
class Footprint:
    home: Path | None = None
    state: Sequence[str] = ()
    """Patterns of the entries in `home` that it must write. A folder that ends with a slash is made if missing."""
    scratch: Sequence[str] = ()
    """Folders in `home` that it must write, but from which its other sessions run things."""
    without_scratch: Callable[[Env], Env] = lambda env: env
    """Its variables for where those folders can only be read."""
    obeyed: Mapping[str, str | None] = field(default_factory=dict)
    """Its settings, hooks and plugins in `home`, each with a text that means nothing, or None if none does."""
    renames: bool = False
    """Whether it must make files in `home` itself, as to replace a login. A refreshed token that is lost logs out."""
    movable: Sequence[str] = ()
    """Variables that move such files to a cache."""
    write: Sequence[Path] = ()
    read: Sequence[Path] = ()
    variables: Sequence[str] = ()
    """Patterns of the secret variables that it gets."""
    env: Env = field(default_factory=dict)
    unnested: Callable[[Sequence[str]], list[str]] | None = None
    """Its command line for where its own sandbox cannot start."""

    def is_state(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern.rstrip("/")) for pattern in (*self.state, *_TRANSIENT))


def footprint_of(agent: str | None, env: Env, workdir: Path) -> Footprint:
    """`agent` is spelled as for `--worker`. It also makes what is missing, since only what exists can be covered."""
    program, _, model = (agent or "").partition(":")
    footprint = KNOWN[program](env, model, workdir) if agent else Footprint()
    if home := footprint.home:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folders = [*footprint.scratch, *(name for name in (*footprint.state, *footprint.obeyed) if name.endswith("/"))]
        for name in folders:
            with suppress(FileExistsError):
                os.mkdir(f"{home}/{name}", 0o700)
        for name, text in footprint.obeyed.items():
            if text is not None and not name.endswith("/"):
                _make(home / name, text)
    return footprint


def logins(env: Env) -> Iterator[Path]:
    """Every CLI's own folders. Their settings and transcripts hold keys too."""
    yield from (_claude_home(env), _claude_file(env), _codex_home(env), _pi_home(env), _gemini_home(env))
    yield from _opencode_folders(env)


def _claude(env: Env, model: str, workdir: Path) -> Footprint:
    home, file = _claude_home(env), _claude_file(env)
    profiles = folder_of(env, "XDG_CONFIG_HOME", ".config") / "anthropic"
    servers = [table(file, "mcpServers"), table(file, "projects", str(workdir), "mcpServers")]
    footprint = Footprint(
        home=home,
        state="projects/ todos/ tasks/ plans/ debug/ file-history/ statsig telemetry cache .credentials.json*".split(),
        scratch=("shell-snapshots", "session-env", "sessions", "ide"),
        obeyed={"settings.json": "{}\n", "CLAUDE.md": ""}
        | dict.fromkeys(("hooks/", "plugins/", "skills/", "agents/", "commands/", "rules/"))
        | dict.fromkeys(("settings.local.json", ".config.json", ".claude.json")),
        renames=(home / ".credentials.json").exists(),
        read=[file, profiles],
        write=[profiles / "credentials", *_keychain(env)],
        variables=["ANTHROPIC_*", "CLAUDE_*", *_REFERENCE.findall(str(servers))],
    )
    chosen = {**env, **table(home / "settings.json", "env")}
    for cloud in ("bedrock", "vertex", "foundry"):
        if str(chosen.get(f"CLAUDE_CODE_USE_{cloud.upper()}")).lower() in ("1", "true", "yes", "on"):
            footprint = _with_provider(footprint, cloud, chosen)
    return footprint


def _codex(env: Env, model: str, workdir: Path) -> Footprint:
    home = _codex_home(env)
    config = home / "config.toml"
    provider, providers = str(setting(config, "model_provider") or "openai"), table(config, "model_providers")
    users = [*table(config, "mcp_servers").values()]
    users += [providers[provider]] if provider in providers else providers.values()  # A profile may choose.
    keys = ("env_key", "env_vars", "bearer_token_env_var", "env_http_headers")
    named = [it.get(key) for it in users if isinstance(it, dict) for key in keys]
    logins = ("auth.json", ".credentials.json")
    footprint = Footprint(
        home=home,
        state=["sessions/", "log/", "thread-writer-locks/", "*.sqlite*", "*_cache.json", "installation_id", *logins],
        scratch=("shell_snapshots", "tmp", ".tmp"),
        obeyed={"config.toml": "", "installation_id": "", "AGENTS.md": ""}
        | dict.fromkeys(("rules/", "skills/", "plugins/", "hooks.json", ".env", "AGENTS.override.md")),
        renames=(home / "auth.json").exists(),
        movable=["CODEX_SQLITE_HOME"],
        write=_keychain(env) if setting(config, "cli_auth_credentials_store") in ("keyring", "auto") else [],
        variables=["CODEX_*", *re.findall(r"'(\w+)'", str(named))],
        unnested=_without_codex_sandbox,
    )
    return _with_provider(footprint, provider, env)


def _without_codex_sandbox(argv: Sequence[str]) -> list[str]:
    """Else every command fails, and Codex still exits 0."""
    mode = re.compile(r"^(--sandbox=|-s=?)?(read-only|workspace-write)$")
    return [mode.sub(r"\1danger-full-access", word) for word in argv]


def _pi(env: Env, model: str, workdir: Path) -> Footprint:
    home = _pi_home(env)
    footprint = Footprint(
        home=home,
        state=("sessions/", "auth.json", "mcp-auth.json", "models-store.json", "*.log"),
        obeyed={"settings.json": "{}\n", "auth.json": "{}\n", "trust.json": "{}\n"}
        | dict.fromkeys(("extensions/", "skills/", "bin/", "npm/", "git/", "mcp.json", "models.json"))
        | dict.fromkeys(("AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md")),
        write=[Path(sessions)] if (sessions := env.get("PI_CODING_AGENT_SESSION_DIR")) else [],
        variables=["PI_*", *_referred_to(home / "models.json", home / "mcp.json", home / "auth.json")],
    )
    provider = model.partition("/")[0] if "/" in model else setting(home / "settings.json", "defaultProvider")
    return _with_provider(footprint, provider, env)


def _opencode(env: Env, model: str, workdir: Path) -> Footprint:
    data, config, state = _opencode_folders(env)
    for folder in (config, state):
        folder.mkdir(parents=True, exist_ok=True)
    beside = (it / ".opencode" for it in (folder_of(env, "HOME", ""), workdir, *workdir.parents))
    for folder in (config, *_named(env, "OPENCODE_CONFIG_DIR"), *beside):
        with suppress(OSError):
            _make(folder / ".gitignore", FILLINGS[".opencode/.gitignore"])
    files = [config / "opencode.json", config / "opencode.jsonc", *_named(env, "OPENCODE_CONFIG")]
    footprint = Footprint(
        home=data,
        state=("opencode*.db*", "log/", "storage", "tool-output", "repos", "plans", "auth.json", "mcp-auth.json"),
        scratch=("snapshot",),
        without_scratch=_without_snapshots,
        obeyed={"bin/": None},
        renames=True,
        write=[state],
        read=[config],
        variables=["OPENCODE_*", *_referred_to(*files), *_REFERENCE.findall(env.get("OPENCODE_CONFIG_CONTENT", ""))],
    )
    chosen = model or next(filter(None, (setting(file, "model") for file in files)), "")
    return _with_provider(footprint, str(chosen).partition("/")[0], env)


def _without_snapshots(env: Env) -> Env:
    """Else it fails in a repository. They serve only its /undo. It takes a comma before a closing brace."""
    settings = env.get("OPENCODE_CONFIG_CONTENT") or "{}"
    return {**env, "OPENCODE_CONFIG_CONTENT": settings.replace("{", '{"snapshot": false,', 1)}


def _gemini(env: Env, model: str, workdir: Path) -> Footprint:
    home = _gemini_home(env)
    logins = ("*oauth*.json", "google_accounts.json", "gemini-credentials.json")
    method = setting(home / "settings.json", "security", "auth", "selectedType")
    key_was_typed = method == "gemini-api-key" and not env.get("GEMINI_API_KEY")
    footprint = Footprint(
        home=home,
        state=["tmp/", "history/", "projects.json*", "installation_id", "state.json", *logins],
        obeyed={
            "settings.json": "{}\n",
            "projects.json": '{"projects": {}}\n',
            "trustedFolders.json": "{}\n",
            "GEMINI.md": "",
        }
        | dict.fromkeys(("extensions/", "commands/", "skills/", "policies/", "agents/", "tmp/bin/"))
        | dict.fromkeys((".env",)),
        write=_keychain(env) if key_was_typed or env.get("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true" else [],
        variables=["GEMINI_*", "GOOGLE_API_KEY", *_referred_to(home / "settings.json")],
        env={"GEMINI_SANDBOX": "false"},  # Its own is a container, and Docker is out of reach.
    )
    on_cloud = method in ("vertex-ai", "compute-default-credentials") or env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true"
    return _with_provider(footprint, "vertex", env) if on_cloud else footprint


def _rlm(env: Env, model: str, workdir: Path) -> Footprint:
    footprint = Footprint()
    for name in model.split("+"):
        footprint = _with_provider(footprint, name.partition("/")[0] if "/" in name else None, env)
    return footprint


def _with_provider(footprint: Footprint, provider: object, env: Env) -> Footprint:
    """With no provider named, a CLI takes the first for which it finds a key."""
    if not (provider and isinstance(provider, str)):
        for usual in _USUAL_PROVIDERS:
            footprint = _with_provider(footprint, usual, env)
        return footprint
    read, write = [], []
    if "bedrock" in provider:
        variables = ["AWS_*"]
        aws = folder_of(env, "HOME", "") / ".aws"
        read = [aws, *_named(env, "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")]
        write = [aws / "sso/cache", aws / "cli/cache", aws / "login/cache"]
    elif "vertex" in provider:
        variables = ["GOOGLE_*", "GCLOUD_*", "CLOUDSDK_*", "VERTEX*"]
        gcloud = folder_of(env, "CLOUDSDK_CONFIG", ".config/gcloud")
        read = _named(env, "GOOGLE_APPLICATION_CREDENTIALS") or [gcloud / "application_default_credentials.json"]
    elif "azure" in provider or provider == "foundry":
        variables = ["AZURE_*"]
        read = [folder_of(env, "AZURE_CONFIG_DIR", ".azure")]
    else:
        family = re.split(r"[-_]", provider)[0].upper()
        known = (names for prefix, names in _PROVIDER_VARIABLES.items() if provider.startswith(prefix))
        variables = list(next(known, [f"{family}_*"] if family in ("ANTHROPIC", "OPENAI") else [f"{family}_*API_KEY"]))
    return replace(
        footprint,
        variables=[*footprint.variables, *variables],
        read=[*footprint.read, *read],
        write=[*footprint.write, *write],
    )


def _keychain(env: Env) -> list[Path]:
    """Where macOS keeps logins. Each look also takes a lock in `mds`, and finds nothing if it cannot."""
    places = [folder_of(env, "HOME", "") / "Library/Keychains"]
    if sys.platform == "darwin" and (cache := os.confstr(_CS_DARWIN_USER_CACHE_DIR)):
        places.append(Path(cache, "mds"))
    return places


def _named(env: Env, *variables: str) -> list[Path]:
    return [Path(str(env[name])) for name in variables if env.get(name)]


def _referred_to(*files: Path) -> Iterator[str]:
    """The variables that settings spell as `$NAME`, `${NAME}` or `{env:NAME}`, for a provider or an MCP server."""
    for file in files:
        with suppress(OSError):
            yield from _REFERENCE.findall(os.fsdecode(file.read_bytes()))


def _make(file: Path, text: str) -> None:
    with suppress(FileExistsError), open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
        new.write(text)


def _claude_home(env: Env) -> Path:
    return folder_of(env, "CLAUDE_CONFIG_DIR", ".claude")


def _claude_file(env: Env) -> Path:
    return folder_of(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json"


def _codex_home(env: Env) -> Path:
    return folder_of(env, "CODEX_HOME", ".codex")


def _pi_home(env: Env) -> Path:
    return folder_of(env, "PI_CODING_AGENT_DIR", ".pi/agent")


def _gemini_home(env: Env) -> Path:
    return folder_of(env, "GEMINI_CLI_HOME", "") / ".gemini"


def _opencode_folders(env: Env) -> list[Path]:
    places = {"XDG_DATA_HOME": ".local/share", "XDG_CONFIG_HOME": ".config", "XDG_STATE_HOME": ".local/state"}
    return [folder_of(env, *place) / "opencode" for place in places.items()]


KNOWN: dict[str, Callable[[Env, str, Path], Footprint]] = {
    "acp": lambda *_: Footprint(),  # An agent that inspan does not know gets only what its user allows.
    "claude": _claude,
    "codex": _codex,
    "pi": _pi,
    "opencode": _opencode,
    "gemini": _gemini,
    "rlm": _rlm,
}

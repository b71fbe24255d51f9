"""What a confined process may not read, and what it may not change in a folder that it may otherwise write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from inspan.core.store.database import FILE as LEDGER
from inspan.harness.environment import folder_of

TEMPORARY = ("/tmp", "/var/tmp")
SOCKET_VARIABLES = "SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS DOCKER_HOST GPG_AGENT_INFO XAUTHORITY TMUX".split()
SYSTEM_NEEDS = ("/etc/resolv.conf", "/run/nscd/socket")
"""These may lie in /run, which is hidden for its sockets."""

_KEYS_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .pypirc .npmrc .pgpass .my.cnf .vault-token
    .s3cfg .boto .Xauthority .password-store .pki .mozilla .thunderbird .1password .cargo/credentials
    .cargo/credentials.toml .gem/credentials .m2/settings.xml .m2/settings-security.xml
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .cache/huggingface/token
    .cache/huggingface/stored_tokens .copilot .bash_history .zsh_history .python_history snap/firefox
""".split()
_KEYS_IN_CONFIG = """
    gh hub glab-cli gcloud git/credentials github-copilot op 1Password rclone doctl sops containers/auth.json
    temporalio pypoetry/auth.toml google-chrome chromium BraveSoftware microsoft-edge anthropic
""".split()
_KEYS_IN_DATA = ("keyrings", "kwalletd", "python_keyring", "uv/credentials", "fish/fish_history")
_KEYS_IN_LIBRARY = ("Keychains", "Cookies", "Safari", "Group Containers/2BUA8C4S2C.com.1password")
_KEYS_IN_SUPPORT = (
    "Google/Chrome",
    "Firefox",
    "BraveSoftware",
    "Microsoft Edge",
    "pypoetry/auth.toml",
    "doctl",
    "sops",
)
_KEYS_OF_THE_SYSTEM = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private")
_KEY_VARIABLES = """
    GNUPGHOME GH_CONFIG_DIR DOCKER_CONFIG KUBECONFIG NETRC AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR PASSWORD_STORE_DIR XAUTHORITY
""".split()

SETTINGS_FOLDERS = (".claude", ".codex", ".gemini", ".pi", ".opencode")
SETTINGS_FILES = (".mcp.json", "opencode.json", "opencode.jsonc", "inspan.toml")
_SETTINGS = (*SETTINGS_FOLDERS, *SETTINGS_FILES)
_IN_GIT = ("hooks", "config", "config.worktree", "commondir", "modules")
_HOOKS = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
    pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
    reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change
""".split()
_RUN_BY_INSPAN = ("git", "git-lfs", "gh", "ssh", "gpg")
_RUN_AT_LOGIN = """
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin .gitconfig
    .claude.json .config .local/bin Library/LaunchAgents
""".split()


def keys(env: Mapping[str, str]) -> Iterator[str]:
    """Where credentials are commonly kept."""
    places = {
        folder_of(env, "HOME", ""): _KEYS_IN_HOME,
        folder_of(env, "XDG_CONFIG_HOME", ".config"): _KEYS_IN_CONFIG,
        folder_of(env, "XDG_DATA_HOME", ".local/share"): _KEYS_IN_DATA,
        folder_of(env, "HOME", "") / "Library": _KEYS_IN_LIBRARY,
        folder_of(env, "HOME", "") / "Library/Application Support": _KEYS_IN_SUPPORT,
    }
    yield from (f"{folder}/{name}" for folder, names in places.items() for name in names)
    named = (path for name in _KEY_VARIABLES for path in env.get(name, "").split(os.pathsep))
    yield from (path for path in named if path.startswith("/") and not path.startswith("/dev/"))
    yield from (path for path in _KEYS_OF_THE_SYSTEM if os.access(path, os.R_OK))


def inspans_own(env: Mapping[str, str], launch: Path) -> Iterator[str]:
    usual = {"XDG_STATE_HOME": ".local/state", "XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache"}
    yield from (str(folder_of(env, *place) / "inspan") for place in usual.items())
    if chosen := env.get("INSPAN_HOME"):
        yield os.path.expanduser(chosen)
    yield str(launch.parent)
    if launch.parent.name in ("launches", "commands"):
        run = launch.parents[1]  # Its parts too, for a job that works in the run's own folder.
        yield from map(str, (run, run / "launches", run / "decisions", *run.glob(f"{LEDGER}*")))


def socket_folders(env: Mapping[str, str]) -> Iterator[str]:
    named = (env.get(name, "").removeprefix("unix://") for name in ("XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "DOCKER_HOST"))
    return (path for path in ("/run", *named) if path.startswith("/"))


def settings_in(folder: str) -> Iterator[str]:
    """What programs outside the sandbox would run or obey, without anyone having read it."""
    return (f"{folder}/{name}" for name in _SETTINGS)


def programs_in(folder: str, others: Sequence[str]) -> Iterator[str]:
    """For one on PATH, such as an active venv's: what inspan and its git would run in place of the real ones."""
    return (f"{folder}/{name}" for name in (*_RUN_BY_INSPAN, *others))


def obeyed_by_git(folder: str) -> Iterator[str]:
    if os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects"):
        yield from (f"{folder}/{name}" for name in _IN_GIT)
        return
    git = f"{folder}/.git"
    # A job may make a repository where there is none.
    yield from [git] if os.path.lexists(git) else (f"{git}/{name}" for name in _IN_GIT)
    yield from (os.path.normpath(os.path.join(folder, it)) for it in _git_values(f"{git}/config", "hooksPath"))
    # `git status` runs in each submodule, by that one's config.
    yield from (f"{folder}/{it}/.git" for it in _git_values(f"{folder}/.gitmodules", "path"))


def run_by_git(git: str) -> Iterator[str]:
    """The files of a `.git` folder that can name a program."""
    yield from (f"{git}/{name}" for name in ("config", "config.worktree", "commondir"))
    yield from (f"{git}/hooks/{name}" for name in _HOOKS)


def _git_values(file: str, key: str) -> list[str]:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return []
    return re.findall(rf'(?im)^[ \t]*{key}[ \t]*=[ \t]*"?([^"\r\n\0]+)', os.fsdecode(Path(file).read_bytes()))


def guarded_in_home(env: Mapping[str, str]) -> Iterator[str]:
    home = folder_of(env, "HOME", "")
    return (f"{home}/{name}" for name in (*_RUN_AT_LOGIN, *_SETTINGS))

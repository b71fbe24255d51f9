"""Environment variables that must not be handed on."""

import re

GIT_LOCATION = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
"""Git sets these for hooks and aliases. Inherited, they would point every git command at the user's own repository."""

OF_THE_SESSION = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|STY|WINDOW|WINDOWID|INSPAN_(HOME|LAUNCH|SUMMARY)|JOURNAL_STREAM|INVOCATION_ID"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|GPG_TTY|XDG_RUNTIME_DIR|(COLOR)?TERM|LS_COLORS"
    r"|(SSH|TERM|TMUX|DBUS|XDG_SESSION|VSCODE|KITTY|ALACRITTY|GNOME_TERMINAL|KONSOLE|WT|SYSTEMD)(_.*)?"
    r"|SESSION_MANAGER|(DESKTOP|GNOME|KDE|ITERM)_(\w+_)?SESSION(_.*)?"
    r"|SECURITYSESSIONID|LaunchInstanceID|XPC_(FLAGS|SERVICE_NAME)|__CFBundleIdentifier"
)
"""These name a terminal or a login, which may be gone by the time of a resume."""

SECRET_NAME = re.compile(
    r"TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|PRIVATE_|SIGNATURE|AUTHORIZATION|HEADERS"
    r"|(KEYS?|(?<!BY)PASS)\d*(_|$)|(^|_)(PW|PWD|PIN|PAT|AUTH|DSN|SALT|JWT|OTP|SESSION|CREDS?)(_|$)",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"://[^\s@]{1,2000}@|://\S{1,2000}\?|(token|secret|passw\w*|pwd|key|auth\w*)\W{0,2}[=:]|bearer |-----BEGIN"
    r"|(^|\s)(-u|--(proxy-)?user)[ =]?[^\s:]{1,200}:\S",
    re.IGNORECASE,
)
_WORD = re.compile(r"[A-Za-z0-9+=]{16,}|[0-9a-f-]{36}")
_PLAIN_WORDS = re.compile(
    r"[a-z+=]*|(?!.*(?i:[^aeiouy]{5}))[+=]?[A-Z]?[a-z]{2,}([A-Z][a-z]+)*([A-Z][a-z]{3,})(=[a-z]+)?"
)
"""As in `internationalization`, `AdministratorAccess` and `StrictHostKeyChecking=no`."""
_LONGEST_VALUE = 2**16


def is_secret(name: str, value: str) -> bool:
    if SECRET_NAME.search(name) or len(value) > _LONGEST_VALUE or _SECRET_VALUE.search(value):
        return True
    # A long run of letters and digits is taken for a key, unless it is part of a path, as in a Nix store.
    is_paths = name.endswith("PATH") or value.startswith("/")
    return not is_paths and not all(map(_PLAIN_WORDS.fullmatch, _WORD.findall(value)))

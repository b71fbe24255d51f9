"""Install the session-start hook in a project's Claude Code settings."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from inspan import InspanError
from inspan._disk import replacing

_OURS = re.compile(r"inspan\S* memory hook\b")


def install(project: Path, store: Path) -> Path:
    """Add the hook, or bring it up to date; all other settings stay. Returns the file."""
    # The local file, which is not committed: the command holds this machine's paths, as a hook's PATH may lack inspan.
    file = Path(os.path.realpath(project / ".claude/settings.local.json"))
    command = shlex.join([sys.executable, "-P", "-m", "inspan", "memory", "hook", "--store", str(store)])
    try:
        settings = json.loads((file.read_text(encoding="utf-8-sig").strip() if file.exists() else "") or "{}")
        groups = settings.setdefault("hooks", {}).setdefault("SessionStart", [])
        hooks = [hook for group in groups for hook in group.get("hooks", ())]
        if ours := [hook for hook in hooks if _OURS.search(hook.get("command", ""))]:
            ours[0]["command"] = command
        else:
            groups.append({"hooks": [{"type": "command", "command": command}]})
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise InspanError(f"{file} cannot be read as Claude Code settings ({error}); correct it first") from None
    try:
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as draft:
            if file.exists():
                shutil.copymode(file, draft.name)
            draft.write(f"{json.dumps(settings, indent=2, ensure_ascii=False)}\n".encode())
    except OSError as error:
        raise InspanError(f"{file} cannot be written: {error.strerror}") from None
    return file

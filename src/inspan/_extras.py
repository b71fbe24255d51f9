"""How to add an extra to this installation. One that uv or pipx made has no `pip` that the user can reach."""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path
from typing import Any


def install_command(extra: str) -> str:
    import tomllib
    from importlib import metadata

    if (receipt := Path(sys.prefix, "uv-receipt.toml")).exists():
        # uv makes the tool anew from this command alone, so it must name all that the tool has.
        tool = tomllib.loads(receipt.read_text(encoding="utf-8"))["tool"]
        first, *others = (_requirement(it, extra) for it in tool["requirements"])
        python = ["--python", tool["python"]] if "python" in tool else []
        return shlex.join(["uv", "tool", "install", *python, first, *(f"--with={it}" for it in others)])
    if Path(sys.prefix, "pipx_metadata.json").exists():
        conditional = (line.partition(";") for line in metadata.requires("inspan") or ())
        needed = [package for package, _, when in conditional if when.strip(" '\"").endswith(extra)]
        return shlex.join(["pipx", "inject", Path(sys.prefix).name, *needed])
    if (metadata.distribution("inspan").read_text("INSTALLER") or "").strip() == "uv":
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, f"inspan[{extra}]"])
    return shlex.join([sys.executable, "-m", "pip", "install", f"inspan[{extra}]"])


def _requirement(entry: dict[str, Any], extra: str) -> str:
    from importlib import metadata

    extras = sorted({*entry.get("extras", ()), *([extra] if entry["name"] == "inspan" else [])})
    name = f"{entry['name']}[{','.join(extras)}]" if extras else str(entry["name"])
    if not (recorded := metadata.distribution(entry["name"]).read_text("direct_url.json")):
        return f"{name}{entry.get('specifier', '')}"
    origin = json.loads(recorded)
    if not (checkout := origin.get("vcs_info")):
        return f"{name} @ {origin['url']}"
    revision = f"@{checkout['requested_revision']}" if "requested_revision" in checkout else ""
    return f"{name} @ {checkout['vcs']}+{origin['url']}{revision}"

"""The manual's pages, their code blocks, and the commands in those."""

import re
import textwrap
from dataclasses import dataclass

from ruamel.yaml import YAML
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHELL = ("sh", "console", "crontab")
NOT_SHELL = ("text", "python", "json", "toml", "yaml", "markdown")
_FENCE = re.compile(r"^( *)(```+|~~~+) *(\S*)[^\n]*\n(.*?)^ *\2", re.DOTALL | re.MULTILINE)
_LINE = re.compile(r"^(?![#\n])(?:.*\\\n)*.+", re.MULTILINE)


@dataclass
class Command:
    text: str
    shown: str = ""
    """Lines that it must print."""

    @property
    def code(self):
        stated = re.search(r"#.*\bexits (\d+)", self.text)
        return int(stated[1]) if stated else 0

    @property
    def keeps_running(self):
        return bool(re.search(r"#.*\bkeeps running", self.text))


@dataclass
class Block:
    language: str
    text: str

    @property
    def file(self):
        """A block that begins with a file's name, in a comment, is that file."""
        named = re.match(r"# ([\w.]+\.\w+)\n", self.text)
        return named and named[1]

    @property
    def commands(self):
        match self.language:
            case "sh" if not self.file:
                return [Command(line) for line in _LINE.findall(self.text)]
            case "console":
                steps = re.split(r"^\$ ", self.text, flags=re.MULTILINE)[1:]
                return [Command(line := _LINE.match(step)[0], step.removeprefix(line)) for step in steps]
            case "crontab":
                return [Command(line) for line in re.findall(r"^(?:[\d*]\S* +){5}(.*)", self.text, re.MULTILINE)]
            case "yaml":  # A workflow of GitHub Actions.
                steps = [step for job in YAML().load(self.text).get("jobs", {}).values() for step in job["steps"]]
                return [Command(line) for step in steps for line in _LINE.findall(step.get("run", ""))]
        return []


def blocks(page):
    return [Block(language, textwrap.dedent(text)) for _, _, language, text in _FENCE.findall(page.read_text())]


def prose(page):
    return _FENCE.sub("", page.read_text())


def save_files(page, folder):
    for block in blocks(page):
        if block.file:
            (folder / block.file).write_text(block.text)

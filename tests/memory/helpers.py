import json
import os
import re
import shlex
import sys
from pathlib import Path

from workspace.folders import git

READER = Path(__file__).with_name("reader.py")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def tree(folder):
    """Every file and folder, hidden ones too."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def worktree(project, place):
    """Commit `project`, and add a worktree of it."""
    git(project, "init"), git(project, "add", "."), git(project, "commit", "--allow-empty", "-m", "Begin")
    git(project, "worktree", "add", place)
    return place


def paths(hits):
    return [hit.path for hit in hits]


def propose(store, key, body="The staging database listens on port 5433.", session="s1", title="Staging port"):
    return store.inbox.stage(key, title, body, session=session, quote=body, lines=(3, 4))


def said(role, content, **fields):
    """A Claude Code record."""
    return {"type": role, "message": {"role": role, "content": content}, **fields}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save_session(home, project, id, *texts, live=False):
    """Add turns to a Claude Code transcript, in the place where Claude Code keeps it."""
    file = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project)) / f"{id}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    roles = ("user", "assistant")
    with file.open("a") as stream:
        stream.write(jsonl(said(roles[n % 2], text, sessionId=id, cwd=str(project)) for n, text in enumerate(texts)))
    return file if live else aged(file)


def aged(file):
    os.utime(file, (file.stat().st_atime, file.stat().st_mtime - 86400))
    return file


def reader(*words):
    return "cmd:" + shlex.join([sys.executable, "-S", str(READER), *map(str, words)])

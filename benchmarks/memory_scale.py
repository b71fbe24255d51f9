"""Time and memory of `inspan memory` as stores and transcripts grow, each beside a bare peer in the same run.

    python benchmarks/memory_scale.py [--notes 10000 100000] [--megabytes 20 200]

The peer of the first index is a script that puts each file in one FTS5 row. The peer of a search is a script that
stats every file and asks that table. The peer of reading a transcript is a script that parses each line as JSON.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INSPAN = [str(Path(sys.executable).with_name("inspan")), "memory"]
BARE_INDEX = """
import glob, sqlite3, sys
with sqlite3.connect(sys.argv[1] + ".db") as db:
    db.execute("CREATE VIRTUAL TABLE notes USING fts5 (text, tokenize = porter)")
    db.executemany("INSERT INTO notes VALUES (?)", ([open(p).read()] for p in glob.glob(sys.argv[1] + "/*/*.md")))
"""
BARE_SEARCH = """
import os, sqlite3, sys
times = [file.stat().st_mtime for area in os.scandir(sys.argv[1]) if area.is_dir() for file in os.scandir(area)]
query = "SELECT text FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT 10"
print(sqlite3.connect(sys.argv[1] + ".db").execute(query, [" OR ".join(sys.argv[2].split())]).fetchall())
"""
BARE_READ = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"

chance = random.Random(1)
VOCABULARY = ["".join(chance.choices("abcdefghiklmnoprstuvw", k=chance.randint(3, 10))) for _ in range(50_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def prose(count):
    return " ".join(chance.choices(VOCABULARY, cum_weights=ZIPF, k=count))


def measure(*argv):
    """Seconds, and the peak resident megabytes of the largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {argv}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def row(name, ours, peer):
    print(f"{name:32} inspan {ours:7.3f} s   peer {peer:7.3f} s   ratio {ours / peer:.1f}", flush=True)


def notes(store, count):
    for number in range(count):
        file = store / f"area{number % 50}" / f"note{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        head = f'---\ncreated: "2026-01-01 10:00"\ntags:\n  - {prose(1)}\n---\n'
        file.write_text(f"{head}\n# {prose(6)}\n\n{prose(50)}\n\n## Cause\n\n{prose(50)}\n\n## Fix\n\n{prose(50)}\n")
    (store / ".gitignore").write_text("drafts/\n*.tmp.md\n")
    search = [*INSPAN, "search", "--json", "--store", store]
    row(f"first index, {count:,} notes", measure(*search, "x")[0], measure(sys.executable, "-c", BARE_INDEX, store)[0])
    queries = [prose(6) for _ in range(11)]
    pairs = [(measure(*search, q)[0], measure(sys.executable, "-c", BARE_SEARCH, store, q)[0]) for q in queries]
    row(f"search, {count:,} notes", *map(statistics.median, zip(*pairs, strict=True)))


def transcript(folder, megabytes):
    subprocess.run([*INSPAN, "init", "--store", folder], check=True, stdout=subprocess.DEVNULL)
    output = {"type": "tool_result", "content": prose(6000)}
    turns = [("user", prose(30)), ("assistant", prose(80)), ("user", [output])]
    lines = "".join(json.dumps({"type": role, "message": {"content": content}}) + "\n" for role, content in turns)
    file = folder / "session.jsonl"
    with file.open("w") as stream:
        stream.writelines(itertools.repeat(lines, megabytes * 10**6 // len(lines)))
    worker = """cmd:echo '{"proposals": []}'"""
    seconds, peak = measure(*INSPAN, "distill", file, "--store", folder, "--worker", worker)
    row(f"distill {megabytes} MB, peak {peak:.0f} MB", seconds, measure(sys.executable, "-c", BARE_READ, file)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--notes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--megabytes", type=int, nargs="*", default=[20, 200])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPAN_HOME"] = f"{scratch}/state"
        for count in arguments.notes:
            notes(Path(scratch, f"notes{count}"), count)
        for megabytes in arguments.megabytes:
            transcript(Path(scratch, f"transcript{megabytes}"), megabytes)


if __name__ == "__main__":
    main()

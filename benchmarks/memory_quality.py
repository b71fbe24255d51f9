"""Recall and duplicate detection of `inspan.memory`, beside plain BM25 on the same data.

    python benchmarks/memory_quality.py DATA [--semantic]

DATA holds JSON Lines files:
    recall/notes.jsonl       {store, path, text}     recall/questions.jsonl   {store, question, relevant: [path]}
    duplicates/notes.jsonl   {path, text}            duplicates/probes.jsonl  {text, duplicate_of: [path]}
"""

import argparse
import json
import os
import random
import re
import sqlite3
import tempfile
from pathlib import Path
from statistics import mean

from inspan.memory import Store


class Baseline:
    """FTS5 BM25 with the Porter stemmer, over paragraphs packed to 1,000 characters; any word of the query matches."""

    def __init__(self, notes):
        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE VIRTUAL TABLE chunks USING fts5 (path UNINDEXED, text, tokenize = porter)")
        for note in notes:
            chunks = [""]
            for paragraph in re.sub(r"(?s)\A---\n.*?\n---\n", "", note["text"]).strip().split("\n\n"):
                if chunks[-1] and len(chunks[-1]) + len(paragraph) > 1000:
                    chunks.append("")
                chunks[-1] += paragraph + "\n\n"
            self.db.executemany("INSERT INTO chunks VALUES (?, ?)", [(note["path"], chunk) for chunk in chunks])

    def paths(self, text):
        query = " OR ".join(f'"{word}"' for word in set(re.findall(r"\w+", text.lower())))
        rows = self.db.execute("SELECT path FROM chunks WHERE chunks MATCH ? ORDER BY rank LIMIT 200", (query,))
        return [path for (path,) in rows]


def load(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def lay_out(folder, notes, semantic):
    for note in notes:
        (folder / note["path"]).parent.mkdir(parents=True, exist_ok=True)
        (folder / note["path"]).write_text(note["text"], encoding="utf-8")
    return Store(folder, semantic=semantic)


def top(paths, count):
    return set(list(dict.fromkeys(paths))[:count])


def row(name, ours, baseline):
    print(f"{name:18} inspan {ours:.3f}   BM25 {baseline:.3f}   ratio {ours / baseline:.2f}", flush=True)


def recall(data, scratch, semantic):
    notes, questions = load(data / "recall/notes.jsonl"), load(data / "recall/questions.jsonl")
    results = []
    for name in sorted({note["store"] for note in notes}):
        own = [note for note in notes if note["store"] == name]
        store, baseline = lay_out(scratch / name, own, semantic), Baseline(own)
        for each in (each for each in questions if each["store"] == name):
            found = [hit.path for hit in store.search(each["question"])], baseline.paths(each["question"])
            results.append((set(each["relevant"]), found))
    for k in (1, 5, 10):
        row(
            f"recall@{k}",
            *(mean(len(top(found[side], k) & wanted) / len(wanted) for wanted, found in results) for side in (0, 1)),
        )


def reworded(text, share, chance):
    """`share` of the words dropped, or replaced by one that the store has never seen."""

    def change(word):
        if chance.random() >= share:
            return word[0]
        return "".join(chance.choices("bcdfghklmnprtvz", k=7)) if chance.random() < 0.7 else ""

    return re.sub(r"\w+", change, text)


def duplicates(data, scratch, semantic):
    notes, probes = load(data / "duplicates/notes.jsonl"), load(data / "duplicates/probes.jsonl")
    store, baseline = lay_out(scratch / "duplicates", notes, semantic), Baseline(notes)
    known = [probe for probe in probes if probe["duplicate_of"]]
    finders = (lambda text: [hit.path for hit in store.duplicates(text)], baseline.paths)
    row(
        "duplicate hit@5",
        *(mean(bool(top(find(p["text"]), 5) & set(p["duplicate_of"])) for p in known) for find in finders),
    )

    def likely(text):
        return {hit.path for hit in store.duplicates(text) if hit.label == "likely duplicate"}

    chance = random.Random(1)
    sample = chance.sample(notes, min(100, len(notes)))
    print('Labelled "likely duplicate":')
    for name, share in (("copies", 0), ("10% of words changed", 0.1), ("20% of words changed", 0.2)):
        caught = sum(note["path"] in likely(reworded(note["text"], share, chance)) for note in sample)
        print(f"  {name:22} {caught} of {len(sample)}", flush=True)
    new = [probe for probe in probes if not probe["duplicate_of"]]
    print(f"  {'new notes':22} {sum(bool(likely(probe['text'])) for probe in new)} of {len(new)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--semantic", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPAN_HOME"] = f"{scratch}/state"
        recall(arguments.data, Path(scratch), arguments.semantic)
        duplicates(arguments.data, Path(scratch), arguments.semantic)


if __name__ == "__main__":
    main()

"""The search index: derived from the notes, kept outside the store, and brought up to date on each use."""

from __future__ import annotations

import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from inspan import InspanError
from inspan.memory.layout import Layout
from inspan.memory.notes.files import Listing
from inspan.memory.notes.parsing import Note
from inspan.memory.places import locked
from inspan.memory.search.words import TOKENIZER, searchable

T = TypeVar("T")

_FILE = "index-2.db"
"""The number is the format's version: a new format is a new file."""
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS notes (
    path TEXT PRIMARY KEY, signature TEXT, modified REAL, title TEXT, warning TEXT, fields TEXT
);
CREATE INDEX IF NOT EXISTS signatures ON notes (path, signature);
CREATE INDEX IF NOT EXISTS warnings ON notes (path, warning) WHERE warning IS NOT NULL;
CREATE TABLE IF NOT EXISTS chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT, heading TEXT, line_start INTEGER, line_end INTEGER, text TEXT
);
CREATE INDEX IF NOT EXISTS chunks_of_note ON chunks (path);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (about, text, tokenize = '{TOKENIZER}');
CREATE TABLE IF NOT EXISTS vectors (chunk INTEGER, model TEXT, vector BLOB, PRIMARY KEY (chunk, model));
CREATE TABLE IF NOT EXISTS frequencies (stem TEXT PRIMARY KEY, chunks INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ignore_rules (text TEXT);
"""
_STEMMER = f"""
CREATE VIRTUAL TABLE IF NOT EXISTS temp.scratch USING fts5 (text, tokenize = '{TOKENIZER}', content = '');
CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab (temp, scratch, instance);
CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, words, row);
INSERT INTO scratch (scratch) VALUES ('delete-all');
"""
# Counting a stem walks every place where it stands, so each count is kept until a note changes.
_COUNT = """
INSERT OR IGNORE INTO frequencies SELECT value, (SELECT total(doc) FROM vocabulary WHERE term = value)
FROM json_each(?) WHERE value NOT IN (SELECT stem FROM frequencies)
"""
_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class Hit:
    """Lines `line_start` to `line_end` of the note at `path`, counted from 1, hold `text`."""

    path: str
    heading: str
    line_start: int
    line_end: int
    text: str
    score: float


class Entry(NamedTuple):
    """What the index knows of a whole note."""

    path: str
    title: str
    modified: float
    fields: dict[str, Any]


def with_index(layout: Layout, use: Callable[[Index], T]) -> T:
    """Call `use` on a fresh index. A damaged one is built again; one that cannot be written is built in memory."""
    for _ in range(2):
        try:
            with locked(layout.cache):
                index = Index(layout, str(layout.cache / _FILE))
        except (OSError, sqlite3.DatabaseError) as error:
            if _discard_if_damaged(layout, error):
                continue
            break
        with closing(index):
            try:
                return use(index)
            except sqlite3.DatabaseError as error:
                if not _discard_if_damaged(layout, error):
                    raise InspanError(f"the index in {layout.cache} failed ({error}); it is safe to delete") from None
    with closing(Index(layout, ":memory:")) as index:
        index.warnings.append(f"{layout.cache} cannot be written, so every search reads the whole store")
        return use(index)


def _discard_if_damaged(layout: Layout, error: Exception) -> bool:
    damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    if damaged:
        for file in layout.cache.glob(f"{_FILE}*"):
            file.unlink(missing_ok=True)
    return damaged


class Index:
    def __init__(self, layout: Layout, file: str) -> None:
        self.layout = layout
        self._stems: dict[str, str] = {}
        self._frequencies: dict[str, int] = {}
        self._db = sqlite3.connect(file, timeout=600)
        try:
            self._db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
            with self._db:
                self._refresh()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def match(self, terms: Iterable[str], limit: int) -> dict[int, float]:
        """The BM25 score of the best chunks that hold any of `terms`, which are FTS5 expressions."""
        query = "SELECT rowid, -bm25(words) AS score FROM words WHERE words MATCH ? ORDER BY score DESC LIMIT ?"
        expression = " OR ".join(terms)
        return dict(self._db.execute(query, (expression, limit))) if expression else {}

    def hits(self, scores: dict[int, float]) -> list[Hit]:
        """Those chunks, best first."""
        query = """SELECT id, path, heading, line_start, line_end, text FROM chunks
                   WHERE id IN (SELECT value FROM json_each(?))"""
        rows = self._db.execute(query, (json.dumps(list(scores)),))
        hits = (Hit(path, heading, start, end, text, scores[id]) for id, path, heading, start, end, text in rows)
        return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.line_start))

    def opening(self, path: str, chunks: int) -> tuple[str, str]:
        """A note's title, and the text of its first chunks."""
        title = self._db.execute("SELECT title FROM notes WHERE path = ?", (path,)).fetchone() or [""]
        rows = self._db.execute("SELECT text FROM chunks WHERE path = ? ORDER BY id LIMIT ?", (path, chunks))
        return title[0], "\n\n".join(text for (text,) in rows)

    def entries(self, having: Iterable[str] = ("",)) -> Iterator[Entry]:
        """Every note, or at least those whose front matter has one of the lower-case words in `having`."""
        names = list(having)
        test = " OR ".join(["instr(lower(fields), ?)"] * len(names))
        rows = self._db.execute(f"SELECT path, title, modified, fields FROM notes WHERE {test} ORDER BY path", names)
        return (Entry(path, title, modified, json.loads(fields)) for path, title, modified, fields in rows)

    def stems(self, texts: Iterable[list[str]]) -> list[list[str]]:
        """Each list of words as the index stems it."""
        lists = list(texts)
        new = list({word for words in lists for word in words} - self._stems.keys())
        self._db.executescript(_STEMMER)
        with self._db:
            self._db.executemany("INSERT INTO scratch (rowid, text) VALUES (?, ?)", enumerate(new))
        self._stems |= {new[number]: stem for number, stem in self._db.execute("SELECT doc, term FROM stems")}
        wanted = (json.dumps([self._stems.setdefault(word, word) for word in new]),)
        with self._db:
            self._db.execute(_COUNT, wanted)
        query = "SELECT stem, chunks FROM frequencies WHERE stem IN (SELECT value FROM json_each(?))"
        self._frequencies.update(self._db.execute(query, wanted))
        return [[self._stems[word] for word in words] for words in lists]

    def frequency(self, stem: str) -> int:
        """How many chunks hold one of the results of `stems`."""
        return self._frequencies.get(stem, 0)

    def weight(self, stem: str, count: int) -> float:
        """TF-IDF, for a stem that a text holds `count` times."""
        return (1 + math.log(count)) * math.log(2 + self._size / (1 + self.frequency(stem)))

    def vectors(self, model: str, embed: Callable[[str, str], bytes]) -> list[tuple[int, bytes]]:
        """Every chunk's vector. Each is saved as `embed(title, text)` makes it, so an interruption loses none."""
        missing = "SELECT id FROM chunks WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE chunk = id AND model = ?)"
        source = "SELECT title, text FROM chunks JOIN notes USING (path) WHERE id = ?"
        for (chunk,) in self._db.execute(missing, (model,)).fetchall():
            for title, text in self._db.execute(source, (chunk,)).fetchall():
                row = (chunk, model, embed(title, text))
                with self._db:
                    self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", row)
        return self._db.execute("SELECT chunk, vector FROM vectors WHERE model = ?", (model,)).fetchall()

    @cached_property
    def _size(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM chunks").fetchone()[0])

    def _refresh(self) -> None:
        started = time.time_ns()
        listing = Listing(self.layout)
        listing.walk()
        known = dict(self._db.execute("SELECT path, signature FROM notes"))
        same_rules = self._db.execute("SELECT text FROM ignore_rules").fetchall() == [(listing.rules,)]
        self.attachments = listing.attachments
        self.files = {
            path: stat
            for path, stat in listing.files.items()
            if (same_rules and path in known) or not listing.ignores(path)
        }
        for path, stat in self.files.items():
            signature = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            if (before := known.pop(path, None)) != signature:
                if before is not None:
                    self._remove(path)
                # File times are coarse: a file this young can change again and keep its signature.
                self._add(path, stat, "" if abs(started - stat.st_ctime_ns) < _CLOCK_TICK_NS else signature)
        for path in known:
            self._remove(path)
        if self._db.total_changes:
            self._db.execute("DELETE FROM frequencies")
        if not same_rules:
            self._db.execute("DELETE FROM ignore_rules")
            self._db.execute("INSERT INTO ignore_rules VALUES (?)", (listing.rules,))
        warned = self._db.execute("SELECT path, warning FROM notes WHERE warning IS NOT NULL ORDER BY path")
        self.warnings = [*listing.warnings, *(f"{path}: {warning}" for path, warning in warned)]

    def _add(self, path: str, stat: os.stat_result, signature: str) -> None:
        try:
            note = Note.read(self.layout.root, path)
        except OSError as error:
            note = Note(path, {}, [], [], f"not read: {error.strerror}")
        title = note.title
        row = (path, signature, stat.st_mtime, title, note.warning, json.dumps(note.fields))
        self._db.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?)", row)
        names = [title, path.removesuffix(".md"), *note.items("aliases", "alias", "tags", "tag", "decision_id")]
        about = searchable(" ".join(names)[:1000])
        for chunk in note.chunks():
            id = self._db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?)", (path, *chunk)).lastrowid
            text = chunk.text if chunk.heading in chunk.text else f"{chunk.heading}\n{chunk.text}"
            self._db.execute("INSERT INTO words (rowid, about, text) VALUES (?, ?, ?)", (id, about, searchable(text)))

    def _remove(self, path: str) -> None:
        chunks = self._db.execute("SELECT id FROM chunks WHERE path = ?", (path,)).fetchall()
        self._db.executemany("DELETE FROM words WHERE rowid = ?", chunks)
        self._db.executemany("DELETE FROM vectors WHERE chunk = ?", chunks)
        self._db.execute("DELETE FROM chunks WHERE path = ?", (path,))
        self._db.execute("DELETE FROM notes WHERE path = ?", (path,))

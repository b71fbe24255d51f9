-- The ledger, version 1. Columns marked JSON hold JSON text; times are seconds since the epoch.

-- The run itself: `settings`, `ending`, `value`, `stalled` and `cancel`.
CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                   -- JSON
) WITHOUT ROWID;

-- One row for each revision of a job. `--redo` retires a revision; nothing deletes one.
CREATE TABLE revisions (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    parts       TEXT NOT NULL,            -- JSON: a digest of each part, to say which one changed
    current     INTEGER NOT NULL DEFAULT 1,
    retired     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
);
CREATE INDEX revisions_by_name ON revisions (name);
CREATE UNIQUE INDEX one_revision ON revisions (name, fingerprint) WHERE NOT retired;
CREATE UNIQUE INDEX one_current_revision ON revisions (name) WHERE current;

-- A row is written before its launch starts. Attempts, retries and spending are all sums over this table.
CREATE TABLE launches (
    seq            INTEGER PRIMARY KEY,
    id             TEXT NOT NULL,
    revision       INTEGER NOT NULL REFERENCES revisions,
    worker         TEXT NOT NULL,
    attempt        INTEGER NOT NULL,
    place          TEXT NOT NULL,         -- the host or queue, and the run's folder at the time
    started        REAL NOT NULL,
    fork           TEXT,                  -- JSON
    max_turns      INTEGER,
    adopted        INTEGER NOT NULL DEFAULT 0,
    ended          REAL,
    counted        INTEGER NOT NULL DEFAULT 0,  -- 1 if it did work, and so counts against the budget's launches
    input_tokens   INTEGER NOT NULL DEFAULT 0,
    output_tokens  INTEGER NOT NULL DEFAULT 0,
    cost           REAL,                  -- until it has ended, the price that its worker states
    estimated      INTEGER NOT NULL DEFAULT 0,
    turns          INTEGER NOT NULL DEFAULT 0,
    context_tokens INTEGER NOT NULL DEFAULT 0,
    native         TEXT,                  -- JSON
    denied         TEXT,                  -- JSON
    outcome        TEXT,
    reason         TEXT NOT NULL DEFAULT '',
    final          INTEGER NOT NULL DEFAULT 0,
    sealed         TEXT,                  -- JSON
    message        TEXT DEFAULT ''
);
CREATE INDEX launches_by_revision ON launches (revision);
CREATE UNIQUE INDEX one_result ON launches (revision) WHERE outcome IS NULL OR outcome = 'accepted';

-- The content that a job first saw at a path. The content itself is in the run's `pinned/DIGEST`.
CREATE TABLE pins (
    name   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, path)
) WITHOUT ROWID;

-- What code found out once: the value of a `step`, the winner of a `first`, `siblings` that passed their check.
CREATE TABLE facts (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,                  -- JSON
    time  REAL NOT NULL,
    PRIMARY KEY (kind, name, key)
);

CREATE TABLE decisions (
    name     TEXT NOT NULL,
    digest   TEXT NOT NULL,
    question TEXT NOT NULL,
    schema   TEXT NOT NULL,               -- JSON
    show     TEXT,
    answer   TEXT,                        -- JSON
    open     INTEGER NOT NULL DEFAULT 1,  -- 1 until the workflow takes the answer or stops asking
    PRIMARY KEY (name, digest)
);
CREATE UNIQUE INDEX one_open_question ON decisions (name) WHERE open;

-- For people: warnings, waits, answers and changed arguments. No replay reads it.
CREATE TABLE journal (
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
);

-- The record of spending, version 1. Times are seconds since the epoch.

CREATE TABLE runs (
    id      INTEGER PRIMARY KEY,
    ref     BLOB NOT NULL,                -- its id, or its folder if it is stored elsewhere
    created REAL NOT NULL,                -- tells it from an earlier run in that place
    project TEXT NOT NULL,
    stamp   TEXT,                         -- of its ledger's files when all was copied from them
    gone    INTEGER NOT NULL DEFAULT 0,
    UNIQUE (ref, created)
);

-- Each time that an agent started or resumed a run over MCP. A run's latest is in force.
CREATE TABLE grants (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    run    INTEGER NOT NULL REFERENCES runs,
    served TEXT NOT NULL,                 -- the server's folder
    share  TEXT NOT NULL                  -- JSON: the `launches`, `cost` and `tokens` that it might still spend
);
CREATE INDEX grants_by_run ON grants (run);

CREATE TABLE launches (
    id        TEXT PRIMARY KEY,
    run       INTEGER NOT NULL REFERENCES runs,
    granted   INTEGER,                    -- the grant under which it ran
    worker    TEXT NOT NULL,
    started   REAL NOT NULL,
    ended     REAL,
    counted   INTEGER NOT NULL,           -- 0 if it was turned away before any work
    tokens    INTEGER NOT NULL,
    cost      REAL,                       -- so far. NULL if it is not known
    estimated INTEGER NOT NULL,
    cut_short INTEGER NOT NULL,           -- 1 if its worker may not have got as far as stating its cost
    expected  REAL NOT NULL               -- what the daily limit keeps free for it until it ends
) WITHOUT ROWID;
CREATE INDEX launches_by_time ON launches (started, cost);
CREATE INDEX launches_by_grant ON launches (granted) WHERE granted IS NOT NULL;
CREATE INDEX launches_with_tokens ON launches (worker, started) WHERE tokens AND NOT cut_short;
CREATE INDEX unended_launches ON launches (run) WHERE ended IS NULL;

-- The ledger, version 2. `meta` also holds `origin`, `environment`, and `report:SCOPE` for each scope's report.

-- JSON: what its check found.
ALTER TABLE launches ADD COLUMN notes TEXT;
-- 1 if it has no result, and the run was done without asking for it.
ALTER TABLE revisions ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
-- Of its fingerprint: see upgrade.py.
ALTER TABLE revisions ADD COLUMN format INTEGER NOT NULL DEFAULT 1;

-- The steps and checks inside which a name was asked for. A replay of those does not reach it, so `--redo` must.
CREATE TABLE owners (
    name  TEXT NOT NULL,
    kind  TEXT NOT NULL,
    owner TEXT NOT NULL,
    key   TEXT NOT NULL,
    PRIMARY KEY (name, kind, owner, key)
) WITHOUT ROWID;
CREATE INDEX owners_by_key ON owners (key);

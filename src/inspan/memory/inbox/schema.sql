-- proposals: what each contributor offered. The waiting ones that share a key are one candidate.
-- shown:     the digest of each candidate as a person last saw it.
-- spans:     the lines of each transcript that were read, or passed over.

CREATE TABLE proposals (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    proposed_key TEXT NOT NULL,  -- Before any rename or merge.
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    gist TEXT NOT NULL,          -- A digest of the body that ignores spacing and letter case.
    session TEXT NOT NULL,
    line_start INTEGER,
    line_end INTEGER,
    quote TEXT NOT NULL,
    staged TEXT NOT NULL,        -- Local time with its offset, as in 2026-01-02 15:04:05+01:00. So is `settled`.
    edit TEXT,                   -- The whole note as a person rewrote it, in place of this body.
    edit_base TEXT,              -- The digest of the note that the edit started from.
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'kept', 'skipped')),
    settled TEXT,
    reason TEXT
);
CREATE INDEX proposals_by_state ON proposals (state, key);
CREATE INDEX proposals_by_origin ON proposals (proposed_key);
CREATE INDEX proposals_by_gist ON proposals (gist);

CREATE TABLE shown (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    listed INTEGER NOT NULL      -- Whether it was seen in the inbox, which is what `--all` means.
);

CREATE TABLE spans (
    session TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    how TEXT NOT NULL CHECK (how IN ('read', 'passed')),
    offset INTEGER NOT NULL,     -- Of the line after the last.
    anchor TEXT NOT NULL,        -- A digest of the bytes before that.
    UNIQUE (session, first, last, how, anchor)
);

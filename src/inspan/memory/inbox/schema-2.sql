-- settlements: each keep and skip, so that it can be repeated or taken back.
-- joined:      a digest of each proposal that came from another inbox, so that none comes twice.

ALTER TABLE proposals ADD COLUMN edit_from TEXT;  -- The note that the edit started from.

CREATE TABLE settlements (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL         -- A `Settlement`, as JSON.
);
CREATE INDEX settlements_by_key ON settlements (key);

CREATE TABLE joined (digest TEXT PRIMARY KEY);

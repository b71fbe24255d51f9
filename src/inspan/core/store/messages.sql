-- Messages from a person. `meta` also holds `noticed`, the last that a controller has seen, and `listens:SCOPE`.

CREATE TABLE messages (
    id      INTEGER PRIMARY KEY,
    kind    TEXT NOT NULL,                -- `job`, `scope`, or `attach`: a person asks to take a job over
    address TEXT NOT NULL,                -- the name of the job or scope
    text    TEXT NOT NULL,                -- for `attach`, the name of the terminal's file
    now     INTEGER NOT NULL,             -- 1 if a running tool call is not waited for
    time    REAL NOT NULL
);

-- JSON: the ids of the messages that were new to its job. So one commit records a launch and their delivery.
ALTER TABLE launches ADD COLUMN messages TEXT;
-- 1 if a person ran it, in the worker's own interface.
ALTER TABLE launches ADD COLUMN by_hand INTEGER NOT NULL DEFAULT 0;
-- JSON: its job's `workdir`, `access` and `include`, to open its conversation without the workflow.
ALTER TABLE launches ADD COLUMN reach TEXT;
-- Why a person answered so.
ALTER TABLE decisions ADD COLUMN reason TEXT NOT NULL DEFAULT '';

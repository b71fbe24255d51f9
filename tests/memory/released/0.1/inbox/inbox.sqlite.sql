PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = delete;
BEGIN TRANSACTION;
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
INSERT INTO "proposals" VALUES(1,'db/port','db/port','About db/port','It is 5433.','8b938e4bbbdb3d495a509566ac12fbb5','one',1,1,'It is 5433.','2026-12-25 15:51:05+00:00',NULL,NULL,'waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(2,'db/pool','db/pool','About db/pool','It holds twenty.','4355553f769960f7d2c64f3d337387fc','one',1,1,'It holds twenty.','2026-12-25 15:51:05+00:00',NULL,NULL,'waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(3,'ci/cache','ci/cache','About ci/cache','It is slow.','aa3c2a9c346aae47c0ace5d5a0a95289','one',1,1,'It is slow.','2026-12-25 15:51:05+00:00','# The cache

As a person edited it.
','','waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(4,'lunch','lunch','About lunch','Soup.','ba9e7649326d7006bb04873819e0f4d5','one',1,1,'Soup.','2026-12-25 15:51:05+00:00',NULL,NULL,'skipped','2026-12-25 15:51:08+00:00','trivial');
INSERT INTO "proposals" VALUES(5,'db/port','db/port','About db/port','Not the default port.','7d81f3d71612d4980adf2b7338762406','one',2,2,'Not the default port.','2026-12-25 15:51:05+00:00',NULL,NULL,'waiting',NULL,NULL);
CREATE TABLE shown (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    listed INTEGER NOT NULL      -- Whether it was seen in the inbox, which is what `--all` means.
);
INSERT INTO "shown" VALUES('ci/cache','b0b5c507b2900b99',1);
INSERT INTO "shown" VALUES('db/pool','c46fe09d591ba23c',1);
INSERT INTO "shown" VALUES('db/port','79817549d69c2a90',1);
CREATE TABLE spans (
    session TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    how TEXT NOT NULL CHECK (how IN ('read', 'passed')),
    offset INTEGER NOT NULL,     -- Of the line after the last.
    anchor TEXT NOT NULL,        -- A digest of the bytes before that.
    UNIQUE (session, first, last, how, anchor)
);
INSERT INTO "spans" VALUES('one',1,2,'read',261,'9e9fee9a4ae1a067');
INSERT INTO "spans" VALUES('two',1,1,'passed',66,'f05eae4c8afd9574');
CREATE INDEX proposals_by_state ON proposals (state, key);
CREATE INDEX proposals_by_origin ON proposals (proposed_key);
CREATE INDEX proposals_by_gist ON proposals (gist);
COMMIT;

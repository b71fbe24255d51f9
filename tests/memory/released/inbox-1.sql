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
    staged TEXT NOT NULL,
    edit TEXT,                   -- The whole note as a person rewrote it, in place of this body.
    edit_base TEXT,              -- The digest of the note that the edit started from.
    state TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'kept', 'skipped')),
    settled TEXT,
    reason TEXT
);
INSERT INTO "proposals" VALUES(1,'db/port','db/port','Staging port','The staging database listens on port 5433.','9b672a5a26109f353920f2ec5d947fc2','s1',3,4,'The staging database listens on port 5433.','2026-12-25 12:39:17',NULL,NULL,'waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(2,'db/port','db/port','Staging port','The staging database listens on port 5433.','9b672a5a26109f353920f2ec5d947fc2','s2',3,4,'The staging database listens on port 5433.','2026-12-25 12:39:17',NULL,NULL,'waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(3,'ci/cache','ci/cache','Cache','As proposed.','3e4224d33bbb236492462e254438713b','s1',3,4,'As proposed.','2026-12-25 12:39:17','# The cache

As a person edited it.
','','waiting',NULL,NULL);
INSERT INTO "proposals" VALUES(4,'lunch','lunch','Lunch','Soup.','ba9e7649326d7006bb04873819e0f4d5','s1',3,4,'Soup.','2026-12-25 12:39:17',NULL,NULL,'skipped','2026-12-25 12:39:17','trivial');
CREATE TABLE shown (
    key TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    listed INTEGER NOT NULL      -- Whether it was seen in the inbox, which is what `--all` means.
);
INSERT INTO "shown" VALUES('ci/cache','b0b5c507b2900b99',1);
INSERT INTO "shown" VALUES('db/port','06a47159be44b7c5',1);
CREATE TABLE spans (
    session TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    how TEXT NOT NULL CHECK (how IN ('read', 'passed')),
    offset INTEGER NOT NULL,     -- Of the line after the last.
    anchor TEXT NOT NULL,        -- A digest of the bytes before that.
    UNIQUE (session, first, last, how, anchor)
);
INSERT INTO "spans" VALUES('01a2acee-b30b-7729-be00-6fa5396c6a59',1,10,'passed',7473,'29c6f3f30d56b2ba');
CREATE INDEX proposals_by_state ON proposals (state, key);
CREATE INDEX proposals_by_origin ON proposals (proposed_key);
CREATE INDEX proposals_by_gist ON proposals (gist);
COMMIT;
PRAGMA user_version = 1;

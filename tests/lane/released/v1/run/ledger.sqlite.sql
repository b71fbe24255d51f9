PRAGMA application_id = 1768846192;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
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
INSERT INTO "decisions" VALUES('approve','a899c0aa3a90a189fe86d1f5822c156c','Merge 23521cc3b5db for main? Add the feature (1 file changed, 1 insertion(+))','{"type": "boolean"}',NULL,NULL,1);
CREATE TABLE facts (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,                  -- JSON
    time  REAL NOT NULL,
    PRIMARY KEY (kind, name, key)
);
INSERT INTO "facts" VALUES('step','plan','64d1ec9405694eb0fc936289a6eaf746','{"title": "Add the feature", "task": "Add the feature", "base": "main", "base_tip": "92161dafa00ec576a51fa445053015eefb836a2e", "remote_base": false, "start": "92161dafa00ec576a51fa445053015eefb836a2e", "issue": null, "part_of": false, "adopted": null, "pr": null, "from_fork": false, "tips": {}, "claims": []}',1.79820360090919542312e+09);
INSERT INTO "facts" VALUES('step','worktree','417529617f24f15a495a03b028ee1224','{"site": "one-541d78", "branch": "inspan/one", "base": "main", "start": "92161dafa00ec576a51fa445053015eefb836a2e"}',1.79820360095180964464e+09);
INSERT INTO "facts" VALUES('step','commit/7d3a03a6ffb73d92','4f53cda18c2baa0c0354bb5f9a3ecbe5','"23521cc3b5dbbd3ee2654c0479ee3837730899cd"',1.79820360141907787318e+09);
INSERT INTO "facts" VALUES('step','build-1/7d3a03a6ffb73d92','4f53cda18c2baa0c0354bb5f9a3ecbe5','{"commit": "23521cc3b5dbbd3ee2654c0479ee3837730899cd", "origin": "built", "since": "92161dafa00ec576a51fa445053015eefb836a2e", "diff": "{{state}}/runs/one/diffs/92161dafa00e-23521cc3b5db.diff", "stat": "1 file changed, 1 insertion(+)", "job": null, "summary": "", "files": {}, "verification": {"ok": true, "code": 0, "output": ""}, "reviews": [], "approved": false}',1.79820360158196234702e+09);
INSERT INTO "facts" VALUES('step','build-1/proof','1d8fc6ceb1f94c6326d6d5483d258fcb','{"commit": "23521cc3b5dbbd3ee2654c0479ee3837730899cd", "origin": "built", "since": "92161dafa00ec576a51fa445053015eefb836a2e", "diff": "{{state}}/runs/one/diffs/92161dafa00e-23521cc3b5db.diff", "stat": "1 file changed, 1 insertion(+)", "job": "build-1", "summary": "Added.", "files": {"log.txt": "{{state}}/runs/one/launches/7d3a03a6ffb73d92/out/log.txt"}, "verification": {"ok": true, "code": 0, "output": ""}, "reviews": [], "approved": false}',1.79820360161064696311e+09);
INSERT INTO "facts" VALUES('step','review-1/1/verdict','31a1cafe0158ed60294a6ac617e0b03e','{"job": "review-1/1", "reviewer": "cmd:echo ''{\"verdict\": \"pass\", \"findings\": []}''", "verdict": "pass", "findings": []}',1.79820360178629398348e+09);
INSERT INTO "facts" VALUES('step','ship-1/commit','31a1cafe0158ed60294a6ac617e0b03e','{"moved": null, "pr": null, "merged": null, "approved": false}',1.79820360183260965344e+09);
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    parts       TEXT NOT NULL,            -- JSON: a digest of each part, to say which one changed
    current     INTEGER NOT NULL DEFAULT 1,
    retired     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
);
INSERT INTO "jobs" VALUES(1,'build-1','cd8b408d23bae684dddbde35b0c36c92','{"prompt": "45dcec5a", "workdir": "bc1556fa"}',1,0,NULL);
INSERT INTO "jobs" VALUES(2,'review-1/1','f27e61e7549e47701d3578512e4b95e8','{"prompt": "5d8d9c81", "inputs": "87fb6b88", "type": "d7fb7cf5", "access": "6f365882", "worker": "2d627c06", "workdir": "303f3e4d"}',1,0,NULL);
CREATE TABLE journal (
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE TABLE launches (
    seq            INTEGER PRIMARY KEY,
    id             TEXT NOT NULL,
    job            INTEGER NOT NULL REFERENCES jobs,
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
    cost           REAL,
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
INSERT INTO "launches" VALUES(1,'7d3a03a6ffb73d92',1,'cmd:sh -c ''echo good > feature.txt; echo proof > "$INSPAN_OUT/log.txt"; echo Added.''',1,'{{host}}:{{state}}/runs/one',1.79820360119810152051e+09,NULL,NULL,0,1.79820360133960628502e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,'{"out/log.txt": "f6ed42a9d765eeb230a069bbc3d5dc346b2669594bb0b83cc6d14d5d967b8961"}','Added.
');
INSERT INTO "launches" VALUES(2,'654e34d7f4d4dcdc',2,'cmd:echo ''{"verdict": "pass", "findings": []}''',1,'{{host}}:{{state}}/runs/one',1.79820360174593091013e+09,NULL,NULL,0,1.79820360176099276541e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'{"verdict": "pass", "findings": []}
');
CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                   -- JSON
) WITHOUT ROWID;
INSERT INTO "meta" VALUES('cancel','null');
INSERT INTO "meta" VALUES('ending','{"state": "waiting", "blocker": {"kind": "decision", "message": "Merge 23521cc3b5db for main? Add the feature (1 file changed, 1 insertion(+))", "next": "inspan answer one approve yes", "until": null}, "time": 1798203601.9504108}');
INSERT INTO "meta" VALUES('settings','{"id": "one", "cwd": "{{repo}}", "created": 1798203600.6529644, "flow": "inspan.lane.stored:lane", "args": {"task": "Add the feature", "verify": "grep -q good feature.txt", "issue": null, "adopt": null, "pr": null, "repo": "{{repo}}", "base": null, "until": "merge", "github": false, "builder": null, "reviewers": ["cmd:echo ''{\"verdict\": \"pass\", \"findings\": []}''"], "rounds": 3, "part_of": false, "approve": true, "fix": false, "handoff": null, "timeout": 3600.0, "checks_timeout": 1800.0}, "workdir": null, "worker": "cmd:sh -c ''echo good > feature.txt; echo proof > \"$INSPAN_OUT/log.txt\"; echo Added.''", "concurrency": 4, "max_launches": null, "max_cost": null, "max_tokens": null, "notify": null, "temporal": null, "blobs": null, "queue": null, "lost_after": null}');
INSERT INTO "meta" VALUES('stalled','null');
INSERT INTO "meta" VALUES('value','{"kind": "lane", "version": 1, "title": "Add the feature", "task": "Add the feature", "repo": "{{repo}}", "base": "main", "branch": "inspan/one", "adopted": null, "issue": null, "part_of": false, "verify": "grep -q good feature.txt", "until": "merge", "stage": "approve", "shipped": "commit", "head": "23521cc3b5dbbd3ee2654c0479ee3837730899cd", "revisions": [{"commit": "23521cc3b5dbbd3ee2654c0479ee3837730899cd", "origin": "built", "since": "92161dafa00ec576a51fa445053015eefb836a2e", "diff": "{{state}}/runs/one/diffs/92161dafa00e-23521cc3b5db.diff", "stat": "1 file changed, 1 insertion(+)", "job": "build-1", "summary": "Added.", "files": {"log.txt": "{{state}}/runs/one/launches/7d3a03a6ffb73d92/out/log.txt"}, "verification": {"ok": true, "code": 0, "output": ""}, "reviews": [{"job": "review-1/1", "reviewer": "cmd:echo ''{\"verdict\": \"pass\", \"findings\": []}''", "verdict": "pass", "findings": []}], "approved": false}], "pr": null, "merged": null, "worktree": "{{state}}/worktrees/one-541d78/tree/project", "saved": []}');
CREATE TABLE pins (
    name   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, path)
) WITHOUT ROWID;
INSERT INTO "pins" VALUES('review-1/1','{{state}}/runs/one/diffs/92161dafa00e-23521cc3b5db.diff','e6cbcdb5e201151ec3b231f3f9681e6ec286ef4c4e6627391d93ba1c866b2dd1');
INSERT INTO "pins" VALUES('review-1/1','{{state}}/runs/one/launches/7d3a03a6ffb73d92/out/log.txt','f6ed42a9d765eeb230a069bbc3d5dc346b2669594bb0b83cc6d14d5d967b8961');
CREATE INDEX jobs_by_name ON jobs (name);
CREATE UNIQUE INDEX one_revision ON jobs (name, fingerprint) WHERE NOT retired;
CREATE UNIQUE INDEX one_current_revision ON jobs (name) WHERE current;
CREATE INDEX launches_of_job ON launches (job);
CREATE UNIQUE INDEX one_result ON launches (job) WHERE outcome IS NULL OR outcome = 'accepted';
CREATE UNIQUE INDEX one_open_question ON decisions (name) WHERE open;
COMMIT;

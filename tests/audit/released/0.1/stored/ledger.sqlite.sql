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
CREATE TABLE facts (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,                  -- JSON
    time  REAL NOT NULL,
    PRIMARY KEY (kind, name, key)
);
INSERT INTO "facts" VALUES('step','scope','04f54eb95084e4e90f5c72e1e04f78c4','["Audit the files listed below for defects. Change nothing. Read each of them in full, and other files as you need them to understand these.\n\nReport a defect only if you can name the input or the sequence of events that triggers it. Leave out matters of style. An empty list is a good answer for sound code.\n\nRate each by its consequence:\n- critical: in ordinary use, it lets someone bypass authentication or run code, exposes secrets, or destroys data\n- high: a wrong result or a crash on a main path, or a security hole that needs some precondition\n- medium: wrong behaviour on an edge case or an error path, a leak, or a race of limited effect\n- low: little effect today, but a trap for the next change\n\nFor each finding give:\n- title: one sentence that says what goes wrong, and when\n- severity: critical, high, medium or low\n- file: its path, relative to the current directory. Files that git ignores are outside the audit\n- line: the number of the line at fault, from 1\n- evidence: the line or few lines at fault, copied exactly, with no line numbers, ellipses or remarks. A program looks for this text in that file, and rejects your answer if it is not there.\n\nAnswer with JSON: {\"findings\": [...]}\n\nFiles:\n- 1.py\n- 2.py"]',1.79821154593800950054e+09);
INSERT INTO "facts" VALUES('step','findings/audit','13b6040d98e9ab63baf8355015a7239c','[{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad", "repair": null}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad", "repair": null}]',1.79821154616278100013e+09);
INSERT INTO "facts" VALUES('step','repair/1/prompt','1e2436d4cfb20d2c32979312fd506158','"The audit is over, and you may now edit files. Repair this one finding, and no other:\n\n{\n  \"title\": \"Bad\",\n  \"severity\": \"high\",\n  \"file\": \"1.py\",\n  \"line\": 1,\n  \"evidence\": \"bad\"\n}\n\nRead the file again first: it may have changed since the audit. Make the smallest change that removes the cause, and follow AGENTS.md if there is one. The folder may hold the user''s uncommitted work, so do not commit, stash, reset or clean. Do not weaken or remove a test. If an attempt is rejected, its changes are still in place for the next.\n\nYour change is kept only if this command then passes: grep good *.py\n\nEnd with a sentence or two on what you changed."',1.79821154616538476942e+09);
INSERT INTO "facts" VALUES('step','repair/2/prompt','a93be469cde725ea8ed51219b2ad3ff3','"The audit is over, and you may now edit files. Repair this one finding, and no other:\n\n{\n  \"title\": \"Bad\",\n  \"severity\": \"high\",\n  \"file\": \"2.py\",\n  \"line\": 1,\n  \"evidence\": \"bad\"\n}\n\nRead the file again first: it may have changed since the audit. Make the smallest change that removes the cause, and follow AGENTS.md if there is one. The folder may hold the user''s uncommitted work, so do not commit, stash, reset or clean. Do not weaken or remove a test. If an attempt is rejected, its changes are still in place for the next.\n\nYour change is kept only if this command then passes: grep good *.py\n\nEnd with a sentence or two on what you changed."',1.79821154631827116016e+09);
CREATE TABLE journal (
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL
);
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
INSERT INTO "launches" VALUES(1,'471a84c695ea297d',1,'cmd:sh -c ''case $INSPAN_JOB in
audit) echo ''"''"''{"findings": [{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad"}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad"}]}''"''"'';;
repair/*) echo good > "${INSPAN_JOB#repair/}.py"; echo Mended;;
*) echo ''"''"''{"verdict": "pass", "findings": []}''"''"'';;
esac''',1,'{{host}}{{state}}/runs/stored',1.79821154596684789662e+09,NULL,NULL,0,1.79821154612197494507e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'{"findings": [{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad"}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad"}]}
');
INSERT INTO "launches" VALUES(2,'3db46af1ea4645d7',2,'cmd:sh -c ''case $INSPAN_JOB in
audit) echo ''"''"''{"findings": [{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad"}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad"}]}''"''"'';;
repair/*) echo good > "${INSPAN_JOB#repair/}.py"; echo Mended;;
*) echo ''"''"''{"verdict": "pass", "findings": []}''"''"'';;
esac''',1,'{{host}}{{state}}/runs/stored',1.79821154617258167265e+09,NULL,NULL,0,1.79821154617711114883e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'Mended
');
INSERT INTO "launches" VALUES(3,'a7b9557388a2f0d7',3,'cmd:sh -c ''case $INSPAN_JOB in
audit) echo ''"''"''{"findings": [{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad"}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad"}]}''"''"'';;
repair/*) echo good > "${INSPAN_JOB#repair/}.py"; echo Mended;;
*) echo ''"''"''{"verdict": "pass", "findings": []}''"''"'';;
esac''',1,'{{host}}{{state}}/runs/stored',1.79821154627651762962e+09,NULL,NULL,0,1.79821154628088212016e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'{"verdict": "pass", "findings": []}
');
CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                   -- JSON
) WITHOUT ROWID;
INSERT INTO "meta" VALUES('cancel','null');
INSERT INTO "meta" VALUES('ending','{"state": "exhausted", "blocker": {"kind": "budget", "message": "the budget is spent: 3 of 3 launches", "next": "inspan resume stored --max-launches 6", "until": null}, "time": 1798211546.3944614}');
INSERT INTO "meta" VALUES('settings','{"id": "stored", "cwd": "{{project}}", "created": 1798211545.8667061, "flow": "inspan.audit:audit", "args": {"paths": ["."], "focus": null, "fix": true, "top": 2, "verify": "grep good *.py", "reviewer": "cmd:sh -c ''case $INSPAN_JOB in\naudit) echo ''\"''\"''{\"findings\": [{\"title\": \"Bad\", \"severity\": \"high\", \"file\": \"1.py\", \"line\": 1, \"evidence\": \"bad\"}, {\"title\": \"Bad\", \"severity\": \"high\", \"file\": \"2.py\", \"line\": 1, \"evidence\": \"bad\"}]}''\"''\"'';;\nrepair/*) echo good > \"${INSPAN_JOB#repair/}.py\"; echo Mended;;\n*) echo ''\"''\"''{\"verdict\": \"pass\", \"findings\": []}''\"''\"'';;\nesac''", "markdown": null, "sarif": null}, "workdir": "{{project}}", "worker": "cmd:sh -c ''case $INSPAN_JOB in\naudit) echo ''\"''\"''{\"findings\": [{\"title\": \"Bad\", \"severity\": \"high\", \"file\": \"1.py\", \"line\": 1, \"evidence\": \"bad\"}, {\"title\": \"Bad\", \"severity\": \"high\", \"file\": \"2.py\", \"line\": 1, \"evidence\": \"bad\"}]}''\"''\"'';;\nrepair/*) echo good > \"${INSPAN_JOB#repair/}.py\"; echo Mended;;\n*) echo ''\"''\"''{\"verdict\": \"pass\", \"findings\": []}''\"''\"'';;\nesac''", "worker_digest": "dbc16b9d941ecb3897e8bb3d975c6abe", "concurrency": 4, "max_launches": 3, "max_cost": null, "max_tokens": null, "notify": null, "temporal": null, "blobs": null, "queue": null, "lost_after": null}');
INSERT INTO "meta" VALUES('stalled','null');
INSERT INTO "meta" VALUES('value','{"kind": "audit", "version": 1, "workspace": "{{project}}", "paths": ["."], "focus": null, "status": "running", "error": null, "findings": [{"title": "Bad", "severity": "high", "file": "1.py", "line": 1, "evidence": "bad", "repair": {"status": "verified", "reason": null, "summary": "Mended", "changed_files": ["1.py"], "diff": "diff --git a/1.py b/1.py\nindex 67be85f..12799cc 100644\n--- a/1.py\n+++ b/1.py\n@@ -1 +1 @@\n-bad\n+good\n", "verify": {"command": "grep good *.py", "passed": true, "output": "1.py:good\n"}, "review": {"verdict": "pass", "findings": []}, "patch": null, "kept": []}}, {"title": "Bad", "severity": "high", "file": "2.py", "line": 1, "evidence": "bad", "repair": {"status": "running", "reason": null, "summary": "", "changed_files": [], "diff": "", "verify": null, "review": null, "patch": null, "kept": []}}]}');
CREATE TABLE pins (
    name   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, path)
) WITHOUT ROWID;
CREATE TABLE revisions (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    parts       TEXT NOT NULL,            -- JSON: a digest of each part, to say which one changed
    current     INTEGER NOT NULL DEFAULT 1,
    retired     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
);
INSERT INTO "revisions" VALUES(1,'audit','2295fcffae511e276f554ccabfd78ac4','{"prompt": "eef7c00d", "type": "a3d47b9b", "access": "6f365882"}',1,0,NULL);
INSERT INTO "revisions" VALUES(2,'repair/1','84380171ad867a4a616acdb3562e9a0f','{"prompt": "adf85005", "after": "d2cf8143"}',1,0,NULL);
INSERT INTO "revisions" VALUES(3,'review/1/3db46af1ea4645d7','9ceed40e2c844747493ea655955158b6','{"prompt": "3a8fa5be", "type": "dd766144", "access": "6f365882", "worker": "dbc16b9d"}',1,0,NULL);
INSERT INTO "revisions" VALUES(4,'repair/2','be63c0081b880aa447cc59ff98be6517','{"prompt": "9e20ab32", "after": "d2cf8143"}',1,0,NULL);
CREATE INDEX revisions_by_name ON revisions (name);
CREATE UNIQUE INDEX one_revision ON revisions (name, fingerprint) WHERE NOT retired;
CREATE UNIQUE INDEX one_current_revision ON revisions (name) WHERE current;
CREATE INDEX launches_by_revision ON launches (revision);
CREATE UNIQUE INDEX one_result ON launches (revision) WHERE outcome IS NULL OR outcome = 'accepted';
CREATE UNIQUE INDEX one_open_question ON decisions (name) WHERE open;
COMMIT;

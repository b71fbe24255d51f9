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
INSERT INTO "decisions" VALUES('ship','86aa69e6ca215d25918fac08192ace10','Ship?','{"type": "boolean"}',NULL,NULL,1);
CREATE TABLE facts (
    kind  TEXT NOT NULL,
    name  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,                  -- JSON
    time  REAL NOT NULL,
    PRIMARY KEY (kind, name, key)
);
INSERT INTO "facts" VALUES('siblings','','cafdeff2f122c1cfa53be97f60728cc4','true',1.79820428074729418751e+09);
INSERT INTO "facts" VALUES('first','race','','"quick"',1.79820428179154014588e+09);
INSERT INTO "facts" VALUES('step','clock/stamp','cdadbd79d6234e2eedca9a8120b0b0ad','"first pass"',1.7982042818896653652e+09);
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    parts       TEXT NOT NULL,            -- JSON: a digest of each part, to say which one changed
    current     INTEGER NOT NULL DEFAULT 1,
    retired     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
);
INSERT INTO "jobs" VALUES(1,'draft','833dac2840465fe1605db42c29786c60','{"prompt": "83411f0d", "inputs": "77205882", "outputs": "eef2db53"}',1,0,NULL);
INSERT INTO "jobs" VALUES(2,'count','b7fd93dd28c77bf54c38cf5ed46f7f86','{"prompt": "32e36dfd", "type": "15834ea1", "after": "27ba9ce9", "access": "6f365882", "worker": "bf6ec40d"}',1,0,NULL);
INSERT INTO "jobs" VALUES(3,'a','d7e7e4387934636249ae8e3c12fc566e','{"prompt": "20d891f2"}',1,0,NULL);
INSERT INTO "jobs" VALUES(4,'b','d7e7e4387934636249ae8e3c12fc566e','{"prompt": "20d891f2"}',1,0,NULL);
INSERT INTO "jobs" VALUES(5,'slow','1ed61030a9b6fef4c9d776ef36eaade9','{"prompt": "05204e04"}',1,0,NULL);
INSERT INTO "jobs" VALUES(6,'quick','3845a413b1a0fe13cef11afc81026652','{"prompt": "fd4eb8f9"}',1,0,NULL);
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
INSERT INTO "launches" VALUES(1,'218de4a11f17cf42',1,'cmd:sh',1,'vm:{{state}}/runs/r',1.79820428000114130974e+09,NULL,NULL,0,1.79820428014598798749e+09,1,0,0,NULL,0,0,0,NULL,NULL,'rejected','again',0,'{"out/draft": "9cabca2d638147f71fe896b404c0cf837391c7a538a31e7cd1f8475f8aa9f297"}','');
INSERT INTO "launches" VALUES(2,'2e8755c93688e6a3',1,'cmd:sh',2,'vm:{{state}}/runs/r',1.79820428016514468195e+09,NULL,NULL,0,1.79820428018982172014e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,'{"out/draft": "e03babff4aef56e1f749d0be5b2105b5ec7559c6a5f03ebdb7e9d1e3c18e01b9"}','');
INSERT INTO "launches" VALUES(3,'c53e4a6a9f9af354',2,'cmd:echo 2',1,'vm:{{state}}/runs/r',1.79820428051575040813e+09,NULL,NULL,0,1.79820428053909325601e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'2
');
INSERT INTO "launches" VALUES(4,'6bb2ba3b9f4de543',3,'cmd:sh',1,'vm:{{state}}/runs/r',1.79820428054755234717e+09,NULL,NULL,0,1.79820428057391548158e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'1
');
INSERT INTO "launches" VALUES(5,'6dfa3d97b3cf5ca5',4,'cmd:sh',1,'vm:{{state}}/runs/r',1.79820428055299806591e+09,NULL,NULL,0,1.7982042807147247791e+09,1,0,0,NULL,0,0,0,NULL,NULL,'rejected','the same as a',0,NULL,'1
');
INSERT INTO "launches" VALUES(6,'39585e3f9e9bfe09',4,'cmd:sh',2,'vm:{{state}}/runs/r',1.7982042807232105732e+09,NULL,NULL,0,1.79820428073324513435e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'2
');
INSERT INTO "launches" VALUES(7,'e5b1f9c2101239b8',5,'cmd:sh',1,'vm:{{state}}/runs/r',1.79820428075376057626e+09,NULL,NULL,0,1.79820428188495135303e+09,1,0,0,NULL,0,0,0,NULL,NULL,'cancelled','it was stopped',0,NULL,'');
INSERT INTO "launches" VALUES(8,'25cc81d83302af16',6,'cmd:sh',1,'vm:{{state}}/runs/r',1.79820428076848292352e+09,NULL,NULL,0,1.79820428178684592248e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'won');
CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                   -- JSON
) WITHOUT ROWID;
INSERT INTO "meta" VALUES('cancel','null');
INSERT INTO "meta" VALUES('ending','{"state": "waiting", "blocker": {"kind": "decision", "message": "Ship?", "next": "inspan answer r ship yes", "until": null}, "time": 1798204281.965686}');
INSERT INTO "meta" VALUES('settings','{"id": "r", "cwd": "{{project}}", "created": 1798204279.92827, "flow": "{{project}}/flow.py:main", "args": {"source": "source"}, "workdir": null, "worker": "cmd:sh", "concurrency": 4, "max_launches": null, "max_cost": null, "max_tokens": null, "notify": null, "temporal": null, "blobs": null, "queue": null, "lost_after": null}');
INSERT INTO "meta" VALUES('stalled','null');
CREATE TABLE pins (
    name   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, path)
) WITHOUT ROWID;
INSERT INTO "pins" VALUES('draft','{{project}}/source','3fab5c181bd28a09b64397df76ae2bfaf1eac182979b5fdb7a342858004f36af');
CREATE INDEX jobs_by_name ON jobs (name);
CREATE UNIQUE INDEX one_revision ON jobs (name, fingerprint) WHERE NOT retired;
CREATE UNIQUE INDEX one_current_revision ON jobs (name) WHERE current;
CREATE INDEX launches_of_job ON launches (job);
CREATE UNIQUE INDEX one_result ON launches (job) WHERE outcome IS NULL OR outcome = 'accepted';
CREATE UNIQUE INDEX one_open_question ON decisions (name) WHERE open;
COMMIT;

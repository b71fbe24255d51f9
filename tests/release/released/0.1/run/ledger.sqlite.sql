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
INSERT INTO "facts" VALUES('siblings','','15d081f47452498690536e96e9c930a4','true',1.79821110634301757806e+09);
INSERT INTO "facts" VALUES('first','race','','"quick"',1.79821110735848331456e+09);
INSERT INTO "facts" VALUES('step','clock/stamp','cdadbd79d6234e2eedca9a8120b0b0ad','"first pass"',1.79821110738525390625e+09);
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
INSERT INTO "launches" VALUES(1,'e8233c43eebea5cc',1,'cmd:sh',1,'vm:{{state}}/runs/r',1.79821110597998976704e+09,NULL,NULL,0,1.79821110605251717569e+09,1,0,0,NULL,0,0,0,NULL,NULL,'rejected','again',0,'{"out/draft": "9cabca2d638147f71fe896b404c0cf837391c7a538a31e7cd1f8475f8aa9f297"}','');
INSERT INTO "launches" VALUES(2,'5201a15c5cf71f7b',1,'cmd:sh',2,'vm:{{state}}/runs/r',1.79821110606076788899e+09,NULL,NULL,0,1.7982111060674810409e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,'{"out/draft": "e03babff4aef56e1f749d0be5b2105b5ec7559c6a5f03ebdb7e9d1e3c18e01b9"}','');
INSERT INTO "launches" VALUES(3,'381df320d0361ebe',2,'cmd:echo 2',1,'vm:{{state}}/runs/r',1.79821110623681187628e+09,NULL,NULL,0,1.79821110624197983739e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'2
');
INSERT INTO "launches" VALUES(4,'d5a6ff7d2ee8574d',3,'cmd:sh',1,'vm:{{state}}/runs/r',1.79821110624662446973e+09,NULL,NULL,0,1.79821110625330758095e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'1
');
INSERT INTO "launches" VALUES(5,'d8ea536c9620553c',4,'cmd:sh',1,'vm:{{state}}/runs/r',1.79821110624886012076e+09,NULL,NULL,0,1.79821110632918834681e+09,1,0,0,NULL,0,0,0,NULL,NULL,'rejected','the same as a',0,NULL,'1
');
INSERT INTO "launches" VALUES(6,'cf3f129083c2e904',4,'cmd:sh',2,'vm:{{state}}/runs/r',1.79821110633538532256e+09,NULL,NULL,0,1.79821110633948493006e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'2
');
INSERT INTO "launches" VALUES(7,'14e7619064cea243',5,'cmd:sh',1,'vm:{{state}}/runs/r',1.79821110634501552579e+09,NULL,NULL,0,1.7982111073825573921e+09,1,0,0,NULL,0,0,0,NULL,NULL,'cancelled','it was stopped',0,NULL,'');
INSERT INTO "launches" VALUES(8,'107e7e43fe39d1f8',6,'cmd:sh',1,'vm:{{state}}/runs/r',1.79821110634676718711e+09,NULL,NULL,0,1.79821110735304737085e+09,1,0,0,NULL,0,0,0,NULL,NULL,'accepted','',0,NULL,'won');
CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL                   -- JSON
) WITHOUT ROWID;
INSERT INTO "meta" VALUES('cancel','null');
INSERT INTO "meta" VALUES('ending','{"state": "waiting", "blocker": {"kind": "decision", "message": "Ship?", "next": "inspan answer r ship yes", "until": null}, "time": 1798211107.473875}');
INSERT INTO "meta" VALUES('settings','{"id": "r", "cwd": "{{project}}", "created": 1798211105.9506233, "flow": "{{project}}/flow.py:main", "args": {"source": "source"}, "workdir": null, "worker": "cmd:sh", "worker_digest": "97e42d7055700194faf17773291a49af", "concurrency": 4, "max_launches": null, "max_cost": null, "max_tokens": null, "notify": null, "temporal": null, "blobs": null, "queue": null, "lost_after": null}');
INSERT INTO "meta" VALUES('stalled','null');
CREATE TABLE pins (
    name   TEXT NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (name, path)
) WITHOUT ROWID;
INSERT INTO "pins" VALUES('draft','{{project}}/source','dbdbfc4eea60c31dfdb68830dcf4393aa7e1fb5b64af6377e444c6c42e909203');
CREATE TABLE revisions (
    id          INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    parts       TEXT NOT NULL,            -- JSON: a digest of each part, to say which one changed
    current     INTEGER NOT NULL DEFAULT 1,
    retired     INTEGER NOT NULL DEFAULT 0,
    failure     TEXT
);
INSERT INTO "revisions" VALUES(1,'draft','53691fc3b587f056ba16d4ecf17df361','{"prompt": "83411f0d", "inputs": "35319502", "outputs": "eef2db53"}',1,0,NULL);
INSERT INTO "revisions" VALUES(2,'count','28d19148ff33578972ea8509cb3e7789','{"prompt": "32e36dfd", "type": "15834ea1", "after": "3e9a8e7a", "access": "6f365882", "worker": "bf6ec40d"}',1,0,NULL);
INSERT INTO "revisions" VALUES(3,'a','d7e7e4387934636249ae8e3c12fc566e','{"prompt": "20d891f2"}',1,0,NULL);
INSERT INTO "revisions" VALUES(4,'b','d7e7e4387934636249ae8e3c12fc566e','{"prompt": "20d891f2"}',1,0,NULL);
INSERT INTO "revisions" VALUES(5,'slow','1ed61030a9b6fef4c9d776ef36eaade9','{"prompt": "05204e04"}',1,0,NULL);
INSERT INTO "revisions" VALUES(6,'quick','3845a413b1a0fe13cef11afc81026652','{"prompt": "fd4eb8f9"}',1,0,NULL);
CREATE INDEX revisions_by_name ON revisions (name);
CREATE UNIQUE INDEX one_revision ON revisions (name, fingerprint) WHERE NOT retired;
CREATE UNIQUE INDEX one_current_revision ON revisions (name) WHERE current;
CREATE INDEX launches_by_revision ON launches (revision);
CREATE UNIQUE INDEX one_result ON launches (revision) WHERE outcome IS NULL OR outcome = 'accepted';
CREATE UNIQUE INDEX one_open_question ON decisions (name) WHERE open;
COMMIT;

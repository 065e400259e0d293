PRAGMA application_id = 1382183542;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE calls (
        id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, client TEXT, key_id TEXT,
        pack_id TEXT, status INTEGER NOT NULL, decision TEXT, score REAL, failed TEXT NOT NULL,
        latency_ms REAL NOT NULL, output TEXT);
INSERT INTO "calls" VALUES(1,'2026-12-25T19:21:34.611+00:00','127.0.0.1','b968f449','support/refund-policy-v1',200,'approval',0.875,'["auto-approve"]',2.5,NULL);
CREATE TABLE keys (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, packs TEXT NOT NULL, dashboard INTEGER NOT NULL,
        created_at TEXT NOT NULL, revoked_at TEXT, hash TEXT NOT NULL UNIQUE);
INSERT INTO "keys" VALUES('b968f449','bot','["support/*"]',0,'2026-12-25T19:21:34.586+00:00',NULL,'15ff4c5a90c20fd31d23fe0b5eb69b86cf8f051c228bd2787cacacb87fc37911');
CREATE INDEX calls_by_pack ON calls (pack_id, id);
CREATE INDEX calls_by_key ON calls (key_id, at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('calls',1);
COMMIT;

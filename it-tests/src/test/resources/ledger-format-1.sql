-- A ledger of format 1, with every column in use. Released ledgers look like this: never edit it.
PRAGMA application_id = 1396852547;
PRAGMA user_version = 1;

CREATE TABLE entries (
  id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, fingerprint TEXT NOT NULL,
  scheduled INTEGER NOT NULL, due INTEGER NOT NULL,
  cgroup BLOB, cgroup_identity TEXT, cgroup_kill INTEGER,
  attempts INTEGER NOT NULL DEFAULT 0, retry INTEGER, reason TEXT, detail TEXT);
CREATE INDEX entries_by_due ON entries (due);
CREATE TABLE history (
  id INTEGER PRIMARY KEY, path BLOB NOT NULL, at INTEGER NOT NULL, cause TEXT NOT NULL,
  outcome TEXT NOT NULL, reason TEXT, detail TEXT NOT NULL, pids TEXT NOT NULL,
  unmounts TEXT NOT NULL, entries INTEGER, bytes INTEGER, usage TEXT,
  entry_id INTEGER NOT NULL);
CREATE INDEX history_by_path ON history (path);
CREATE TABLE cgroups (
  kind TEXT NOT NULL, path BLOB NOT NULL, identity TEXT NOT NULL, since INTEGER NOT NULL,
  attempts INTEGER NOT NULL, retry INTEGER NOT NULL, detail TEXT NOT NULL,
  PRIMARY KEY (kind, path));

INSERT INTO entries VALUES
  (7, CAST('/work/run-1' AS BLOB), '12/1699999999.5/0c000000a1b2c3d4/1699999999.6',
   1700000000000000000, 1700000060000000000, CAST('/sys/fs/cgroup/jobs/a' AS BLOB), 'boot 99', 1,
   2, 1700000240000000000, 'IN_USE', 'pid 42 has it open'),
  (8, X'2F772FFF', '13///1699999999.7',
   1700000000000000000, 1700604800000000000, NULL, NULL, 0, 0, NULL, NULL, NULL);

INSERT INTO history VALUES
  (1, CAST('/work/run-0' AS BLOB), 1700000000000000000, 'deadline', 'REMOVED', NULL, '', '',
   '73 UNMOUNTED L3dvcmsvcnVuLTAvZGF0YQ==,74 ALREADY_GONE L3dvcmsvcnVuLTA=', 120, 4096,
   '1,2,3,4,null,6,7,8,9,10', 6),
  (2, CAST('/work/run-1' AS BLOB), 1700000060000000000, 'prune', 'KEPT', 'IN_USE',
   'pid 42 has it open', '42,43', '', NULL, NULL, NULL, 0);

INSERT INTO cgroups VALUES
  ('QUARANTINED', CAST('/sys/fs/cgroup/jobs/a' AS BLOB), 'boot 99', 1700000000000000000, 1,
   1700000060000000000, 'pid 42'),
  ('EMPTY', CAST('/sys/fs/cgroup/jobs/a' AS BLOB), 'boot 99', 1700000000000000000, 0,
   1700000000000000000, '1500');

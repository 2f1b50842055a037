CREATE TABLE ledger (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TRIGGER ledger_keeps BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger only grows'); END;
-- Only a quote can be taken out, once its source is forgotten.
CREATE TRIGGER ledger_stands BEFORE UPDATE ON ledger
WHEN new.id != old.id OR new.entry != json_set(old.entry, '$.evidence', NULL)
BEGIN SELECT RAISE(ABORT, 'the ledger only grows'); END;

-- The entries that are still only proposed.
CREATE TABLE proposals (id INTEGER PRIMARY KEY);

CREATE TABLE ledger (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TRIGGER ledger_keeps BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger only grows'); END;
CREATE TRIGGER ledger_stands BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger only grows'); END;

-- The entries that are still only proposed.
CREATE TABLE proposals (id INTEGER PRIMARY KEY);

//! What a command did.

use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    pub line: String,
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Ran {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, Some(status), "{}\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    /// Asserts that it printed nothing but one error, which says `cause` and gives a next step.
    #[track_caller]
    pub fn fails(self, status: i32, cause: &str) -> Ran {
        let ran = self.exits(status);
        assert!(ran.stderr.contains(cause), "{}: expected {cause:?} in {:?}", ran.line, ran.stderr);
        assert_eq!(
            (ran.stdout.as_str(), ran.stderr.matches("\n  next: ").count()),
            ("", 1),
            "{}: {}",
            ran.line,
            ran.stderr
        );
        ran
    }

    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.records().into_iter().filter(|record| record["type"] == kind).collect()
    }

    #[track_caller]
    pub fn one(&self, kind: &str) -> Value {
        let mut all = self.all(kind);
        assert_eq!(all.len(), 1, "expected one {kind} from {}:\n{}{}", self.line, self.stdout, self.stderr);
        all.remove(0)
    }

    /// One field of each record of a type, as a JSON list.
    pub fn column(&self, kind: &str, field: &str) -> Value {
        self.all(kind).iter().map(|record| record[field].clone()).collect()
    }

    /// The records' types, with spaces between.
    pub fn types(&self) -> String {
        self.records().iter().map(|record| record["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }
}

/// The fields of `record` that `names` lists, as a JSON list.
pub fn pick(record: &Value, names: &str) -> Value {
    names.split(' ').map(|name| record[name].clone()).collect()
}

//! Receipts that someone else vouches for, signed and verified by `ssh-keygen -Y`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde::{Deserialize, Serialize};
use th_error::{Cannot, Error, Result};

use crate::{Policy, Receipt, store};

/// Keeps a signature that the key made for another purpose from counting.
const NAMESPACE: &str = "th-gate";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "signed")]
pub struct Signed {
    /// The JSON of a [`Statement`], as the very bytes that were signed.
    statement: String,
    signature: String,
}

#[derive(Serialize, Deserialize)]
struct Statement {
    tree: String,
    policy: String,
    receipts: Vec<Receipt>,
}

impl Signed {
    /// Refuses unless every check of the policy has passed on `tree`.
    pub fn of(receipts: Vec<Receipt>, policy: &Policy, tree: &str, key: &Path) -> Result<Signed> {
        let is_shown = |definition: String| {
            receipts.iter().any(|receipt| {
                receipt.passed && receipt.definition == definition && receipt.tree.as_deref() == Some(tree)
            })
        };
        let required: Vec<_> = policy.checks.iter().filter(|check| !check.advisory).collect();
        if required.is_empty() {
            return Err(Error::refused("no-checks", "the policy has no check to vouch for")
                .hint("name its commit with --base"));
        } else if let Some(check) = required.iter().find(|check| !is_shown(policy.definition(check))) {
            return Err(Error::refused(
                "not-passed",
                format!("no receipt shows that `{}` passed on this tree", check.name()),
            )
            .hint("pipe in what `th-gate check` printed for this very checkout"));
        }
        let statement = Statement { tree: tree.into(), policy: policy.digest.clone(), receipts };
        let statement = serde_json::to_string(&statement)
            .map_err(std::io::Error::from)
            .cannot("write", "the statement")?;
        let key = std::path::absolute(key).cannot("find", key.display())?;
        let signed = ssh_keygen(&["sign", "-f", &key.to_string_lossy()], &[("statement", &statement)])?;
        if !signed.status.success() {
            let said = String::from_utf8_lossy(&signed.stderr);
            return Err(Error::new("bad-key", format!("ssh-keygen cannot sign: {}", said.trim()))
                .hint("give --key a private key of mode 600"));
        }
        Ok(Signed { statement, signature: String::from_utf8_lossy_owned(signed.stdout) })
    }

    /// Keeps it for the gate, which decides whether it counts. Returns the tree that it is about.
    pub fn keep(self) -> Result<String> {
        let tree =
            self.parsed().ok_or_else(|| Error::new("bad-record", "its statement is not th-gate's"))?.tree;
        let mut all: Vec<Signed> = store::load("signed", &tree).unwrap_or_default();
        all.retain(|other| *other != self);
        all.push(self);
        store::save("signed", &tree, &all).map(|()| tree)
    }

    pub(crate) fn exists_for(tree: &str, policy: &Policy) -> Result<bool> {
        let signers: String = policy.signers.iter().map(|key| format!("{NAMESPACE} {}\n", key.0)).collect();
        for signed in store::load::<Vec<Signed>>("signed", tree).unwrap_or_default() {
            let files = [
                ("statement", signed.statement.as_str()),
                ("signature", &signed.signature),
                ("signers", &signers),
            ];
            if signed
                .parsed()
                .is_some_and(|statement| statement.tree == tree && statement.policy == policy.digest)
                && ssh_keygen(&["verify", "-f", "signers", "-I", NAMESPACE, "-s", "signature"], &files)?
                    .status
                    .success()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn parsed(&self) -> Option<Statement> {
        serde_json::from_str(&self.statement).ok()
    }
}

/// Runs it among `files`, with the statement as its input.
fn ssh_keygen(args: &[&str], files: &[(&str, &str)]) -> Result<Output> {
    let run = || {
        let dir = tempfile::tempdir()?;
        files.iter().try_for_each(|(name, text)| fs::write(dir.path().join(name), text))?;
        let statement = fs::File::open(dir.path().join("statement"))?;
        Command::new("ssh-keygen")
            .arg("-Y")
            .args(args)
            .args(["-n", NAMESPACE])
            .current_dir(&dir)
            .stdin(statement)
            .output()
    };
    run().cannot("run", "ssh-keygen")
}

//! `th-gate sign` and `th-gate accept`.

use std::io;

use serde_json::json;
use th_cli::{Answer, Args, Flag, Out, Tone, Value, Verb, input};
use th_error::{Error, Result};
use th_gate::{Receipt, Signed};

use crate::subject::{BASE, DIR, Subject};

const KEY: Flag = Flag::with("key", Value::File, "The private SSH key.");

pub const SIGN: Verb = Verb {
    name: "sign",
    operands: "",
    about: "Sign the receipts on standard input, if every check passed on this tree. It runs none.",
    flags: &[KEY, DIR, BASE],
    examples: &["th-gate sign --base main --key ../key < ../receipts.jsonl > ../signed.jsonl"],
    run: sign,
};

pub const ACCEPT: Verb = Verb {
    name: "accept",
    operands: "",
    about: "Keep the signed receipts on standard input, for a policy that lists signers.",
    flags: &[],
    examples: &["th-gate accept < signed.jsonl"],
    run: accept,
};

fn sign(args: &Args, out: &Out) -> Result<Answer> {
    let key = args.path(&KEY).ok_or_else(|| args.usage("name the key with --key"))?;
    let lines = input::records::<Receipt>(io::stdin().lock(), &["receipt"]);
    let receipts =
        lines.map(|(number, receipt)| receipt.map_err(|error| error.at(format_args!("line {number}"))));
    let receipts = receipts.collect::<Result<_>>()?;
    let Subject { policy, revision, .. } = Subject::named_by(args)?;
    let revision = revision.ok_or_else(|| Error::new("no-commit", "only a tree in git can be signed"))?;
    out.as_json().emit_as([Signed::of(receipts, &policy, &revision.snapshot.tree, key)?], |_| {});
    Ok(Answer::Yes)
}

fn accept(_: &Args, out: &Out) -> Result<Answer> {
    let mut lines = input::records::<Signed>(io::stdin().lock(), &["signed"]).peekable();
    if lines.peek().is_none() {
        return Err(Error::new("bad-record", "the input holds no signed record")
            .hint("pipe in what `th-gate sign` printed"));
    }
    Ok(input::each(lines, out, |signed| {
        let tree = signed.keep()?;
        out.emit_as([json!({"type": "accepted", "tree": tree})], |page| {
            page.line(Tone::Good, format_args!("kept for the tree {tree:.12}"));
        });
        Ok(Answer::Yes)
    }))
}

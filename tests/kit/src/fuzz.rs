//! Seeded random cases, and the texts and JSON that they feed to parsers.
//!
//! `$TH_FUZZ=N` runs N times as many cases, and `$TH_FUZZ_SEED` names the first.

use std::mem::DropGuard;

pub use fastrand::Rng;
use serde_json::{Value, json};

/// What breaks slicing, case folding, line splitting and quoting.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    " ", "\n", "\r\n", "\r", "\t", "\0", "é", "虎", "🐯", "İ", "ß", "\u{a0}", "\u{2028}", "\u{feff}", "\u{301}", "\x1b[31m",
    "\"", "'", "\\", "`", "<", ">", "&", "#", ":", ",", "-", "*", "[", "]", "{", "}", "0", "-1", "99999999999999999999",
];

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("${name} is not a number")))
}

/// `count`, or more in a long run.
pub fn scaled(count: u64) -> u64 {
    count * variable("TH_FUZZ").unwrap_or(1)
}

pub fn first_seed() -> u64 {
    variable("TH_FUZZ_SEED").unwrap_or(0)
}

/// Each case has a seed of its own, so that a failure can be repeated alone.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng)) {
    for seed in (first_seed()..).take(scaled(count) as usize) {
        let advice = DropGuard::new(seed, |seed| eprintln!("repeat this case with TH_FUZZ_SEED={seed}"));
        case(&mut Rng::with_seed(seed));
        DropGuard::dismiss(advice);
    }
}

pub fn one<T: Clone>(random: &mut Rng, all: &[T]) -> T {
    all[random.usize(..all.len())].clone()
}

/// Up to `most` of `pieces`, and nothing else.
pub fn joined(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| one(random, pieces)).collect()
}

/// Up to `most` pieces, of which some are awkward.
pub fn text(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    let piece = |random: &mut Rng| {
        let source = if random.u8(..5) == 0 { AWKWARD } else { pieces };
        one(random, source)
    };
    (0..random.usize(..=most)).map(|_| piece(random)).collect()
}

/// `text` with a few parts cut, repeated, moved or replaced.
pub fn garbled(random: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..4) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let reach = one(random, &[1, 8, 80]);
        let end = text.floor_char_boundary(start + random.usize(..=reach));
        let (part, elsewhere) = (text[start..end].to_owned(), random.usize(..=text.len()));
        match random.u8(..8) {
            0 => text.truncate(start),
            1 | 2 => text.replace_range(start..end, ""),
            3 | 4 => text.insert_str(text.floor_char_boundary(elsewhere), &part),
            _ => text.replace_range(start..end, one(random, AWKWARD)),
        }
    }
    text
}

/// Changes one place in `value`: its content, its type, or whether it is there.
pub fn mutate(random: &mut Rng, value: &mut Value) {
    let (goes_deeper, removes) = (random.u8(..12) > 0, random.u8(..8) == 0);
    match value {
        Value::Object(fields) if goes_deeper && !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            if removes { drop(fields.remove(&key)) } else { mutate(random, &mut fields[&key]) }
        }
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            let at = random.usize(..items.len());
            match (removes, random.u8(..8)) {
                (true, _) => drop(items.remove(at)),
                (_, 0) => items.push(items[at].clone()),
                _ => mutate(random, &mut items[at]),
            }
        }
        Value::String(text) if random.u8(..4) > 0 => *text = garbled(random, text),
        Value::Bool(flag) if goes_deeper => *flag = !*flag,
        Value::Number(_) if goes_deeper => *value = number(random),
        _ => {
            let others =
                [json!(null), json!(true), json!(""), json!("虎"), json!([]), json!({}), json!([[0]])];
            *value = if random.u8(..4) == 0 { number(random) } else { one(random, &others) };
        }
    }
}

fn number(random: &mut Rng) -> Value {
    let edges =
        json!([0, 1, -1, 0.5, 1e308, -1e308, u32::MAX, i64::MAX, i64::MIN, u64::MAX, 253_402_207_200u64]);
    one(random, edges.as_array().unwrap())
}

/// The text of a file in `tests/captures`.
pub fn capture(name: &str) -> String {
    std::fs::read_to_string(crate::repository().join("tests/captures").join(name)).unwrap()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

//! Tokens that give themselves away: a vendor's prefix, a JWT, a webhook's path, a `Bearer`.

use crate::{Spans, ends_with_any_case, is_word, run_end};

/// No token is a shorter word than this, which lets the scan skip over most of a text.
const SHORTEST: usize = 16;

/// A prefix, and the fewest characters that follow it.
#[rustfmt::skip]
const SHAPES: &[(&str, usize)] = &[
    ("sk-", 20), ("sk_live_", 10), ("sk_test_", 10), ("rk_live_", 10), ("rk_test_", 10), ("whsec_", 20),
    ("xoxa-", 11), ("xoxb-", 11), ("xoxc-", 11), ("xoxd-", 11), ("xoxe-", 11), ("xoxp-", 11),
    ("xoxr-", 11), ("xoxs-", 11), ("xapp-", 11), ("xwfp-", 11),
    ("ghp_", 20), ("gho_", 20), ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 20),
    ("glpat-", 16), ("glrt-", 16), ("gldt-", 16), ("glsa_", 30),
    ("AIza", 30), ("GOCSPX-", 20), ("npm_", 36), ("pypi-", 40), ("hf_", 30), ("gsk_", 30), ("xai-", 30),
    ("pplx-", 30), ("r8_", 30), ("dop_v1_", 30), ("dckr_pat_", 20), ("shpat_", 30), ("shpss_", 30),
    ("lin_api_", 30), ("ntn_", 30), ("sbp_", 30), ("tskey-", 20), ("ATATT", 30), ("AGE-SECRET-KEY-", 30),
];

/// Text that makes the next word a secret. The dots in some tokens put their prefix here.
const LEADS: &[&str] = &["bearer ", "ya29.", "hvs.", "dp.pt.", "dp.st."];

pub fn find(text: &[u8], secrets: &mut Spans) {
    let mut from = 0;
    while let Some(window) = text.get(from..from + SHORTEST) {
        if let Some(gap) = window.iter().rposition(|byte| !is_word(*byte)) {
            from += gap + 1;
            continue;
        }
        let end = run_end(text, from, is_word);
        let secret = token(text, from, end);
        from = secret.as_ref().map_or(end, |secret| secret.end);
        secrets.extend(secret);
    }
}

fn token(text: &[u8], start: usize, end: usize) -> Option<std::ops::Range<usize>> {
    let before = &text[..start];
    let dotted_end = || {
        let end =
            run_end(text, end, |byte| is_word(byte) || matches!(byte, b'.' | b'+' | b'/' | b'=' | b'~'));
        end - usize::from(text[end - 1] == b'.')
    };
    if looks_random(&text[start..end])
        && (before.ends_with(b"SG.") || LEADS.iter().any(|lead| ends_with_any_case(before, lead)))
    {
        return Some(start..dotted_end());
    }
    if is_webhook_path(before) {
        return Some(start..end);
    }
    // A token may follow a name and a dash, or an escape such as `\n` or `%3D`.
    let escape = match before.last() {
        Some(b'\\') => 1,
        Some(b'%') => 2,
        _ => 0,
    };
    let joints = (start + 1..=end - SHORTEST).filter(|at| matches!(text[at - 1], b'_' | b'-'));
    [start, start + escape].into_iter().chain(joints.take(8)).find_map(|at| {
        let word = &text[at..end];
        if word.starts_with(b"eyJ") && text[end..].starts_with(b".ey") {
            return Some(at..dotted_end());
        }
        (is_aws_key_id(word) || has_shape(word)).then_some(at..end)
    })
}

fn has_shape(word: &[u8]) -> bool {
    SHAPES.iter().any(|(prefix, fewest)| {
        word[0] == prefix.as_bytes()[0]
            && word
                .strip_prefix(prefix.as_bytes())
                .is_some_and(|rest| rest.len() >= *fewest && looks_random(rest))
    })
}

fn is_aws_key_id(word: &[u8]) -> bool {
    word.len() == 20
        && (word.starts_with(b"AKIA") || word.starts_with(b"ASIA"))
        && word.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn is_webhook_path(before: &[u8]) -> bool {
    const HOOKS: &[&str] = &["hooks.slack.com/", "discord.com/api/webhooks/"];
    const LONGEST_PATH: usize = 80;
    if !before.ends_with(b"/") {
        return false;
    }
    let near = &before[before.len().saturating_sub(LONGEST_PATH)..];
    let url = near.rsplit(|byte| byte.is_ascii_whitespace()).next().unwrap_or(near);
    HOOKS.iter().any(|hook| memchr::memmem::find(url, hook.as_bytes()).is_some())
}

/// Tells a token from a name made of short words, such as `sk-learn-compatible-estimator`.
fn looks_random(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_digit)
        || word.split(|byte| matches!(byte, b'_' | b'-')).any(|part| part.len() >= SHORTEST)
        || (word.iter().any(u8::is_ascii_uppercase) && word.iter().any(u8::is_ascii_lowercase))
}

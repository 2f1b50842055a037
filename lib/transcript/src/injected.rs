//! Text that programs put into a conversation, which nobody said.

use std::borrow::Cow;

/// A prompt that starts with this is one of th's own background turns, and its whole conversation
/// stays out of memory. Otherwise memory would feed on what was made from it.
pub const BACKGROUND: &str = "<th-background>";

#[rustfmt::skip]
const ELEMENTS: &[&str] = &[
    "th-memory", "system-reminder", "local-command-caveat", "local-command-stdout", "local-command-stderr",
    "command-message", "task-notification", "user-prompt-submit-hook", "ide_opened_file", "ide_selection",
    "environment_context", "user_instructions", "turn_aborted",
];
/// Tags around something that a person did type.
const WRAPPERS: &[&str] = &["command-name", "command-args", "bash-input", "bash-stdout", "bash-stderr"];

pub fn is_background(prompt: &str) -> bool {
    prompt.trim_start().starts_with(BACKGROUND)
}

pub fn strip(text: &str) -> Cow<'_, str> {
    if text.starts_with("[Request interrupted by user") {
        return "".into();
    }
    let (mut kept, mut done) = (String::new(), 0);
    let mut never_closed = Vec::new();
    for at in memchr::memchr_iter(b'<', text.as_bytes()) {
        let rest = &text[at + 1..];
        let is_named =
            |rest: &str, name: &str| rest.strip_prefix(name).is_some_and(|after| after.starts_with('>'));
        let length = if at < done {
            None
        } else if let Some(name) =
            ELEMENTS.iter().find(|name| is_named(rest, name) && !never_closed.contains(name))
        {
            let close = format!("</{name}>");
            let length = rest.find(&close).map(|end| end + close.len());
            never_closed.extend(length.is_none().then_some(name));
            length
        } else {
            let name = rest.trim_prefix('/');
            WRAPPERS
                .iter()
                .any(|wrapper| is_named(name, wrapper))
                .then(|| rest.find('>').map_or(0, |end| end + 1))
        };
        if let Some(length) = length {
            kept.push_str(&text[done..at]);
            done = at + 1 + length;
        }
    }
    if done == 0 { text.into() } else { (kept + &text[done..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_programs_added_is_taken_out() {
        for (text, kept) in [
            ("<system-reminder>a <b></system-reminder>fix it<th-memory>x</th-memory>!", "fix it!"),
            (
                "<command-name>/review</command-name> <command-args>the pool</command-args>",
                "/review the pool",
            ),
            (
                "what is a <system-reminder> tag, or a Vec<u8>?",
                "what is a <system-reminder> tag, or a Vec<u8>?",
            ),
            ("[Request interrupted by user for tool use]", ""),
        ] {
            assert_eq!(strip(text), kept);
        }
    }
}

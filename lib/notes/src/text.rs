//! Makes text from people, agents and models fit for one line of a page or a briefing.

/// One line that holds no secret, and nothing that could open a comment or close a briefing.
pub fn plain(text: &str) -> String {
    let visible: String = text.chars().filter(|c| !is_invisible(*c)).collect();
    squeezed(&th_redact::redact(&visible)).replace("<!--", "<\\!--").replace("th-memory>", "th-memory\\>")
}

/// With one space wherever there was any white space.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn clipped(text: &str, most_characters: usize) -> String {
    match text.chars().nth(most_characters) {
        Some(_) => text.chars().take(most_characters.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// Characters that a model reads and a person does not see.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\r' | '\t'))
        || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether two texts differ only in letter case, spacing and a full stop. One digit or one "not" can
/// reverse a meaning, so judging likeness is left to the model.
pub fn is_same(one: &str, other: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.trim_end_matches(['.', '。', '!', ' '])
            .chars()
            .filter(|c| !c.is_whitespace())
            .flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}

//! The English words that a query uses for its own sake, and not for its subject's.

const STOP_WORDS: &str = "a about above after again all also am an and any are as at be because been before \
being below between both but by can could d did didn do does doesn doing don during each for from had has have \
having he her here hers herself him himself his how i if in into is isn it its itself just ll m me might more \
most my myself no nor not of on once only or other our ours ourselves over re s same shall she should so some \
such t than that the their theirs them themselves then there these they this those through to too until us ve \
very was wasn we were what when where which while who whom whose why will with would you your yours yourself";

/// They frame a question, as in "what kind of cache did we mention", but can also be its subject.
const FRAMING: &str = "anything discuss discussed kind kinds likely many mention mentioned mentions much please \
recall remember remind said say something sort talk talked tell told type types";

const OPENING_A_QUESTION: &str = "are can could did do does has have how is should was were what when where which who whom whose why would";

/// The answer to "when" usually has one of these.
pub const OF_TIME: &str = "ago friday last monday month next recently saturday sunday thursday today tomorrow \
tonight tuesday wednesday week weekend year yesterday";

pub fn is_stop_word(word: &str) -> bool {
    has(STOP_WORDS, word)
}

pub fn is_framing(word: &str) -> bool {
    has(FRAMING, word)
}

pub fn is_question(text: &str) -> bool {
    text.trim_end().ends_with(['?', '？'])
        || text.split_whitespace().next().is_some_and(|first| has(OPENING_A_QUESTION, first))
}

pub fn asks_when(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().take(3).collect();
    let is_unit = |word| has("date day month year", word);
    words.first().is_some_and(|first| has("when", first))
        || words.windows(2).any(|pair| {
            (has("what which", pair[0]) && is_unit(pair[1])) || (has("how", pair[0]) && has("long", pair[1]))
        })
}

fn has(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

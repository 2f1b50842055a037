//! The last line of a reply, which steers the task. The same words anywhere else mean nothing.

#[derive(Debug, PartialEq)]
pub enum Directive<'a> {
    Done,
    Continue,
    Ask(&'a str),
    Blocked(&'a str),
    Revise(&'a str),
}

pub fn of(reply: &str) -> Directive<'_> {
    let is_dressing = |c: char| c.is_whitespace() || matches!(c, '*' | '_' | '`');
    let (before, line) = reply.trim_end().rsplit_once('\n').unwrap_or(("", reply));
    let body = line
        .trim_start_matches(is_dressing)
        .split_at_checked(2)
        .filter(|(th, _)| th.eq_ignore_ascii_case("th"));
    let Some(body) = body.and_then(|(_, rest)| rest.trim_start_matches(is_dressing).strip_prefix(':')) else {
        return Directive::Continue;
    };
    let body = body.trim_start_matches(is_dressing);
    let (word, rest) = body.split_at(body.find(|c: char| !c.is_alphanumeric()).unwrap_or(body.len()));
    // Marks that close the dressing go; those that belong to the text, as in `this`, stay.
    let rest = rest
        .trim_start_matches(['*', '_', '`'])
        .trim_start_matches([' ', '\t', ':', '-', '–', '—'])
        .trim_end();
    let opening = &line[..line.len() - line.trim_start_matches(is_dressing).len()];
    let closing: String = opening.trim().chars().rev().collect();
    let rest = rest.trim_suffix(&closing).trim_end();
    let explanation = [rest, before.trim(), "no reason was given"]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or_default();
    match word.to_ascii_lowercase().as_str() {
        "done" if rest.chars().all(|c| is_dressing(c) || matches!(c, '.' | '!')) => Directive::Done,
        "ask" => Directive::Ask(explanation),
        "blocked" => Directive::Blocked(explanation),
        "revise" => Directive::Revise(explanation),
        _ => Directive::Continue,
    }
}

#[cfg(test)]
mod tests {
    use super::Directive::*;

    #[test]
    fn only_the_last_line_steers() {
        for (reply, expected) in [
            ("TH: done", Done),
            ("All good.\n\nth: DONE.\r\n\n", Done),
            ("**TH: done**", Done),
            ("**TH:** `done`", Done),
            ("`TH: done`", Done),
            ("TH:done", Done),
            ("TH: done\nJust kidding.", Continue),
            ("I will say TH: done when I am.", Continue),
            ("> TH: done", Continue),
            ("```\nTH: done\n```", Continue),
            ("TH: done with the first half", Continue),
            ("TH: done?", Continue),
            ("TH: donezo", Continue),
            ("TH: revise the tests", Revise("the tests")),
            ("Thé: done", Continue),
            ("", Continue),
            ("TH: ask Keep `v1`", Ask("Keep `v1`")),
            ("**TH: ask Which port?**", Ask("Which port?")),
            ("Which port?\nTH: ask", Ask("Which port?")),
            ("TH: Blocked: no access", Blocked("no access")),
            ("TH: blocked", Blocked("no reason was given")),
        ] {
            assert_eq!(super::of(reply), expected, "{reply:?}");
        }
    }
}

//! Markdown on its way to Slack: unable to ping anyone, and in pieces that fit a message.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex_lite::{Captures, Regex};

/// In bytes, well under Slack's 12,000 characters.
pub const LONGEST_MESSAGE: usize = 10_000;

/// Makes mentions harmless, and keeps `Vec<T>` from being taken for a tag. Everything else is left
/// exactly as it is, since Slack does not decode entities in code or in a link's target.
pub fn defuse(text: &str) -> String {
    if !text.contains(['<', '@']) {
        return text.into();
    }
    let (mut code, mut tags) = (Vec::new(), Vec::new());
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => code.push(range),
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => tags.push(range),
            _ => {}
        }
    }
    let pattern = r"<(?<mention>@[UWBS][A-Z0-9]+\b|!(?i:channel|group|here|everyone|subteam))?|@(?<word>(?i:channel|here|everyone))";
    let replace = |found: &Captures| {
        let (whole, at) = (&found[0], found.get(0).map_or(0, |whole| whole.start()));
        let (sign, rest) = whole.split_at(1);
        let goes_on = |c: char| c.is_alphanumeric() || c == '/';
        let stands_alone = !text[..at].ends_with(goes_on) && !text[at + whole.len()..].starts_with(goes_on);
        match (found.name("mention").is_some(), found.name("word").is_some(), within(&code, at).is_some()) {
            (_, true, _) if !stands_alone => whole.into(),
            // A space of no width breaks the mention and shows as nothing.
            (true, _, true) | (_, true, false) => format!("{sign}\u{200b}{rest}"),
            (true, _, false) => format!("&lt;{}\u{200b}{}", &rest[..1], &rest[1..]),
            (_, false, false) if within(&tags, at).is_some() => "&lt;".into(),
            _ => whole.into(),
        }
    };
    Regex::new(pattern).expect("the pattern is valid").replace_all(text, replace).into()
}

/// Text that shows as it is inside Markdown, on one line.
pub fn literal(text: &str) -> String {
    let escape =
        |c: char| ["\\`*_[]~|#".contains(c).then_some('\\'), Some(if c.is_control() { ' ' } else { c })];
    text.chars().flat_map(escape).flatten().collect()
}

/// A code block that `text` cannot break out of.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// Cuts `text` into pieces of about `most` bytes at most: between blocks where it can, else between
/// lines. A code block that is cut is closed and opened again, and a table gets its header again.
pub fn split(text: &str, most: usize) -> Vec<String> {
    if text.len() <= most {
        return vec![text.into()];
    }
    let (starts, frames) = structure(text);
    let (mut pieces, mut from, mut opening) = (Vec::new(), 0, "");
    while opening.len() + text.len() - from > most {
        let limit = text.floor_char_boundary(from + most - opening.len());
        let block = starts[..starts.partition_point(|start| *start <= limit)]
            .last()
            .copied()
            .filter(|start| *start > from + most / 4);
        let after = |separator| {
            text[from..limit].rfind(separator).map(|at| from + at + 1).filter(|at| *at > from + most / 4)
        };
        let cut = block.or_else(|| after('\n')).or_else(|| after(' ')).unwrap_or(limit);
        let frame = frames.iter().find(|frame| frame.range.start < cut && cut < frame.range.end);
        let closing = frame.map_or("", |frame| &frame.closing);
        pieces.push(format!("{opening}{}{closing}", text[from..cut].trim_suffix('\n')));
        (from, opening) = (cut, frame.map_or("", |frame| &frame.opening));
    }
    pieces.push(format!("{opening}{}", &text[from..]));
    pieces.retain(|piece| !piece.trim().is_empty());
    pieces
}

/// A block whose pieces each need something around them.
struct Frame {
    range: Range<usize>,
    opening: String,
    closing: String,
}

/// Where the top-level blocks and list items start, and the blocks that need a frame.
fn structure(text: &str) -> (Vec<usize>, Vec<Frame>) {
    const LONGEST_OPENING: usize = 1000;
    let (mut starts, mut frames, mut depth) = (Vec::new(), Vec::new(), 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let Event::Start(tag) = event else {
            depth -= usize::from(matches!(event, Event::End(_)));
            continue;
        };
        if depth == 0 || (depth == 1 && tag == Tag::Item) {
            starts.push(range.start);
        }
        depth += 1;
        let head = |lines| text[range.clone()].split_inclusive('\n').take(lines).collect::<String>();
        let (opening, closing) = match tag {
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => {
                let opening = head(1);
                let fence: String =
                    opening.trim_start().chars().take_while(|c| matches!(c, '`' | '~')).collect();
                let (first, further) = margins(&text[..range.start]);
                (first + &opening, format!("\n{further}{fence}"))
            }
            Tag::Table(_) => (margins(&text[..range.start]).0 + &head(2), String::new()),
            _ => continue,
        };
        frames.extend((opening.len() <= LONGEST_OPENING).then_some(Frame { range, opening, closing }));
    }
    (starts, frames)
}

/// What keeps a block that follows `before` in its quotes and lists: on a piece's first line, and on others.
fn margins(before: &str) -> (String, String) {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let further: String = line.chars().map(|c| if c == '>' { c } else { ' ' }).collect();
    // With no list above it, a margin of four spaces would itself mean code.
    let parts: Vec<String> = further.split("> ").map(|part| part.replace("    ", "- - ")).collect();
    (parts.join("> "), further)
}

/// The one of these ordered, disjoint ranges that holds `at`.
fn within(ranges: &[Range<usize>], at: usize) -> Option<&Range<usize>> {
    ranges.get(ranges.partition_point(|range| range.end <= at)).filter(|range| range.contains(&at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_are_defused_and_nothing_else_changes() {
        for (text, defused) in [
            ("<!channel> <@U0BOB|bob> @here", "&lt;!␣channel> &lt;@␣U0BOB|bob> @␣here"),
            (
                "`<!here>`\n```\n<@U0BOB> <!DOCTYPE html> Vec<T> @here\n```",
                "`<␣!here>`\n```\n<␣@U0BOB> <!DOCTYPE html> Vec<T> @here\n```",
            ),
            ("_@here_ <@S123>", "_@␣here_ &lt;@␣S123>"),
            (
                "https://a.example/@channel/videos [x](https://a.example/@here) @here/harp `List<@Before X>`",
                "",
            ),
            ("Vec<T> and a < b & c", "Vec&lt;T> and a < b & c"),
            ("> **q** [site](https://a.example/?a=1&b=2) <https://a.example> me@here.example", ""),
        ] {
            assert_eq!(
                defuse(text).replace('\u{200b}', "␣"),
                if defused.is_empty() { text } else { defused }
            );
        }
    }

    #[test]
    fn pieces_end_between_blocks() {
        assert_eq!(
            split("one one\none\n\ntwo two\ntwo\n\nthree", 21),
            ["one one\none\n", "two two\ntwo\n\nthree"]
        );
    }

    #[test]
    fn code_and_tables_are_whole_in_each_piece() {
        assert_eq!(
            split("````rs\n```\nbbbb\ncccc\n````", 18),
            ["````rs\n```\nbbbb\n````", "````rs\ncccc\n````"]
        );
        assert_eq!(split("|h|\n|-|\n|1|\n|2|\n|3|\n", 17), ["|h|\n|-|\n|1|\n|2|", "|h|\n|-|\n|3|\n"]);
    }

    #[test]
    fn code_in_a_list_or_a_quote_stays_code_and_what_follows_stays_prose() {
        for (lead, margin) in
            [("1. step\n", "   "), ("- a\n  1. b\n", "     "), ("", "> "), ("> - a\n", ">   ")]
        {
            let lines = ["```sh\n".into(), "echo *x*\n".repeat(30), "```\n".into()].concat();
            let block: String = lines.split_inclusive('\n').map(|line| [margin, line].concat()).collect();
            let (mut code, mut prose, mut is_code) = (String::new(), String::new(), false);
            for piece in split(&format!("{lead}{block}\nThe end"), 200) {
                for event in Parser::new(&piece) {
                    match event {
                        Event::Start(Tag::CodeBlock(_)) => is_code = true,
                        Event::End(_) => is_code = false,
                        Event::Text(text) => if is_code { &mut code } else { &mut prose }.push_str(&text),
                        _ => {}
                    }
                }
            }
            assert_eq!(code, "echo *x*\n".repeat(30), "{lead}");
            assert!(prose.ends_with("The end") && prose.len() < 12, "{lead}{prose}");
        }
    }

    #[test]
    fn a_line_with_no_break_is_cut_between_characters() {
        let text = "虎".repeat(10_000);
        let pieces = split(&text, LONGEST_MESSAGE);
        assert_eq!((pieces.len(), pieces.concat()), (4, text));
    }
}

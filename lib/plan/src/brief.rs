//! A Markdown brief, split by its headings. Text that belongs to no task is given to every task.

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use th_error::Result;
use th_journal::{Item, title_of};

use crate::{Outline, bad};

struct Heading {
    level: usize,
    title: String,
    place: Range<usize>,
}

pub fn read(text: &str) -> Result<Outline> {
    let all = headings(text);
    let tops = all.iter().filter(|heading| heading.level == 1).count();
    let name = all.first().filter(|first| first.level == 1 && tops == 1);
    let rest = &all[usize::from(name.is_some())..];
    // Numbered steps are the tasks, wherever they stand. Without any, the highest headings are.
    let is_step = |heading: &&Heading| step_title(&heading.title).is_some();
    let level = rest.iter().filter(is_step).map(|step| step.level).min();
    let highest = rest.iter().map(|heading| heading.level).min();
    let is_task = |heading: &Heading| {
        level.map_or(Some(heading.level) == highest, |level| heading.level == level && is_step(&heading))
    };

    let (mut shared, mut taken, mut sections) = (String::new(), 0, Vec::new());
    for (index, heading) in rest.iter().enumerate().filter(|(_, heading)| is_task(heading)) {
        let next = rest[index + 1..].iter().find(|next| next.level <= heading.level);
        let end = next.map_or(text.len(), |next| next.place.start);
        shared += &text[taken..heading.place.start];
        sections.push((heading.title.trim().to_owned(), text[heading.place.end..end].trim()));
        taken = end;
    }
    if sections.is_empty() && !text.trim().is_empty() {
        sections.push((title_of(text.trim()), text.trim()));
    } else {
        shared += &text[taken..];
    }

    if shared.trim().len() * sections.len() > 64 << 20 {
        return Err(bad("the text that every task is given comes to over 64 MiB")
            .hint("put it in a file of the project, and name that file"));
    }

    let mut seen: HashMap<String, usize> = HashMap::new();
    let item = |(title, body): (String, &str)| {
        // Without its number, so that renumbering the steps makes no new tasks.
        let name = step_title(&title).filter(|rest| !rest.is_empty()).unwrap_or(&title).to_lowercase();
        let mut id = name.clone();
        // A heading may itself end in such a number.
        while seen.contains_key(&id) {
            let count = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            id = format!("{name} ({count})");
        }
        seen.insert(id.clone(), 1);
        let mut brief = if body.is_empty() { title.clone() } else { body.into() };
        if !shared.trim().is_empty() {
            brief += &format!("\n\n## What this task is part of\n\n{}", shared.trim());
        }
        Item { id, title: title_of(&title), brief, checks: checks(body), passes: false }
    };
    let mut items: Vec<Item> = sections.into_iter().map(item).collect();
    // They hold for the whole, so they may fail until the end.
    items.last_mut().into_iter().for_each(|last| last.checks.extend(checks(&shared)));
    let beside_steps = rest.iter().filter(|heading| Some(heading.level) == highest && !is_task(heading));
    Ok(Outline {
        name: name.map(|name| name.title.clone()),
        items,
        context: beside_steps.map(|heading| heading.title.clone()).collect(),
    })
}

/// Those outside code, quotes and lists.
fn headings(text: &str) -> Vec<Heading> {
    let (mut all, mut depth, mut is_inside) = (Vec::<Heading>::new(), 0, false);
    for (event, place) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                all.push(Heading { level: level as usize, title: String::new(), place });
                is_inside = true;
            }
            Event::End(TagEnd::Heading(_)) if is_inside => is_inside = false,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) if is_inside => {
                all.last_mut().into_iter().for_each(|last| last.title += &words)
            }
            _ => {}
        }
    }
    all.retain(|heading| !heading.title.trim().is_empty());
    all
}

/// What follows `Step 3:`.
fn step_title(title: &str) -> Option<&str> {
    let (word, rest) = title.split_at_checked(4)?;
    let number = rest.trim_start();
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    (word.eq_ignore_ascii_case("step") && number.starts_with(|c: char| c.is_ascii_digit()))
        .then(|| rest.trim_start_matches([' ', ':', ')', '-', '–', '—']))
}

/// The code after each `Check:` or `Checks:`, up to the next words. The backticks keep a sentence from being run.
fn checks(body: &str) -> Vec<String> {
    let (mut all, mut line, mut is_listing) = (Vec::new(), String::new(), false);
    let mut events = Parser::new_ext(body, Options::ENABLE_TASKLISTS).peekable();
    while let Some(event) = events.next() {
        // "`cart.rs` is the file" starts a sentence, even below a check.
        let starts_a_sentence =
            line.is_empty() && matches!(events.peek(), Some(Event::Text(words)) if words.trim().len() > 1);
        match event {
            Event::Text(words) => {
                line += &words.to_lowercase();
                let only_joins = ["", "and"].contains(&words.trim_matches([' ', ',', ';', '.']));
                is_listing = ["check:", "checks:"].contains(&line.trim()) || (is_listing && only_joins);
            }
            Event::Code(command) if is_listing && !starts_a_sentence => all.push(command.to_string()),
            Event::Start(Tag::Strong | Tag::Emphasis) | Event::End(TagEnd::Strong | TagEnd::Emphasis) => {}
            Event::Start(Tag::Paragraph | Tag::Heading { .. }) => (line, is_listing) = (String::new(), false),
            _ => line.clear(),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    fn titles(text: &str) -> Vec<String> {
        super::read(text).unwrap().items.into_iter().map(|item| item.title).collect()
    }

    #[test]
    fn tasks_are_the_steps_or_else_the_highest_headings() {
        assert_eq!(
            titles("# Shop\n## Cart\n### Detail\n```\n## not one\n```\nPay *now*\n---\n> ## nor this"),
            ["Cart", "Pay now"]
        );
        assert_eq!(titles("# A\ntext\n# B\n## under B"), ["A", "B"]);
        assert_eq!(
            titles("# Shop\n## Background\n## Work\n### Step 1: Cart\n### step 2\n## Stepping back"),
            ["Step 1: Cart", "step 2"]
        );
        assert_eq!(titles("---\ntitle: x\n---\n## Only"), ["Only"]);
        assert_eq!(titles("# Just this\nand more"), ["Just this"]);
        assert!(titles(" \n").is_empty());
    }

    #[test]
    fn checks_are_found_however_they_are_listed() {
        let text = "- [ ] Check: `a`, `b` and `c`\n- `cart.rs` is the file\n\nChecks:\n- `d`\n- `e`\n\n`f`\n";
        assert_eq!(super::checks(text), ["a", "b", "c", "d", "e"]);
    }

    #[test]
    fn no_text_is_lost_and_only_code_is_run() {
        let text = "# Shop\nUse Rust.\n## Step 1: Cart\nAdd it.\n\n- **Check:** `test -f cart`\n- Check: that `it` works\n## Rules\nNo unsafe.\n";
        let item = &super::read(text).unwrap().items[0];
        assert_eq!((item.id.as_str(), &item.checks), ("cart", &vec!["test -f cart".to_owned()]));
        assert!(item.brief.ends_with("# Shop\nUse Rust.\n## Rules\nNo unsafe."), "{}", item.brief);
    }
}

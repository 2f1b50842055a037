//! What a message means without a model: whom it addresses, and whether it is a command.

use th_error::Result;
use th_journal::{State, Task, money};
use th_slack::markdown::{fenced, literal};
use th_team::{Persona, Roster, Team};

use crate::Shared;

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Stop,
    Status,
    Tasks,
    Task(&'a str),
}

pub fn command(text: &str) -> Option<Command<'_>> {
    if let Some(brief) = strip_word(text, "task:") {
        return Some(Command::Task(brief.trim()));
    }
    // Phones add a capital and a full stop.
    match text.trim_end_matches(['.', '!', '?']).trim().to_lowercase().as_str() {
        "stop" => Some(Command::Stop),
        "status" => Some(Command::Status),
        "tasks" => Some(Command::Tasks),
        _ => None,
    }
}

/// The persona whose name or alias opens the message, perhaps after a greeting, and the rest of it.
pub fn addressee<'r, 't>(roster: &'r Roster, text: &'t str) -> Option<(&'r Persona, &'t str)> {
    const LONGEST_NAME: usize = 120;
    let is_filler = |c: char| c.is_whitespace() || "@*_,:;!，：、".contains(c);
    let greeted = ["hi ", "hey ", "hello ", "hi, ", "hey, ", "hello, "]
        .iter()
        .find_map(|greeting| strip_word(text, greeting));
    let text = greeted.unwrap_or(text).trim_start_matches(is_filler);
    let word_ends = text
        .char_indices()
        .filter(|(_, c)| !c.is_alphanumeric() && !"-'’".contains(*c))
        .map(|(at, _)| at)
        .chain([text.len()]);
    let named = word_ends
        .take_while(|end| *end <= LONGEST_NAME)
        .filter_map(|end| Some((roster.named(&text[..end])?, &text[end..])));
    named.last().map(|(persona, rest)| (persona, rest.trim_start_matches(is_filler)))
}

fn strip_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word))
        .map(|(_, rest)| rest)
}

pub fn status(shared: &Shared, team: &Team, turns: usize) -> Result<String> {
    let status = shared.journal.status(&team.settings.limits)?;
    Ok(fenced(&format!("Chats  {turns} being answered\n{}", th_cli::Page::plain(&status).trim_end())))
}

pub fn tasks(shared: &Shared) -> Result<String> {
    const MOST_SHOWN: usize = 30;
    let tasks = shared.journal.list(State::OPEN)?;
    let line = |task: &Task| {
        let cost = (task.cost_usd.is_some() || task.tokens > 0)
            .then(|| format!(", {}", money(task.cost_usd, task.tokens)));
        let state = task.state.name().replace('_', " ");
        format!(
            "- `{}` **{state}** {} ({}{})",
            task.id,
            literal(&task.title),
            literal(&task.persona),
            cost.unwrap_or_default()
        )
    };
    let more = (tasks.len() > MOST_SHOWN).then(|| format!("- and {} more", tasks.len() - MOST_SHOWN));
    let lines: Vec<String> = tasks.iter().take(MOST_SHOWN).map(line).chain(more).collect();
    Ok(if lines.is_empty() { "No open tasks.".into() } else { lines.join("\n") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_at_the_start_and_as_a_whole_word() {
        let yaml =
            "personas: [{name: chief}, {name: Chuan Ying, aliases: [cy]}, {name: Chuan}, {name: 小虎}]";
        let roster = Roster::parse(yaml, "/".as_ref()).unwrap();
        for (text, expected) in [
            ("chief: look", Some(("chief", "look"))),
            ("Hi @CY, task: x", Some(("Chuan Ying", "task: x"))),
            ("chuan ying what now", Some(("Chuan Ying", "what now"))),
            ("*Chuan* hello", Some(("Chuan", "hello"))),
            ("小虎，你好", Some(("小虎", "你好"))),
            ("chiefly this", None),
            ("chief's idea", None),
            ("ask chief", None),
        ] {
            assert_eq!(
                addressee(&roster, text).map(|(persona, rest)| (persona.name.as_str(), rest)),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_command_is_the_whole_message() {
        assert_eq!(
            [command("Stop."), command("TASKS"), command("Task:  fix it")],
            [Some(Command::Stop), Some(Command::Tasks), Some(Command::Task("fix it"))]
        );
        assert_eq!(
            [command("stop using redis"), command("the task: x"), command("статус")],
            [None, None, None]
        );
    }
}

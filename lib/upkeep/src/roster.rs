//! Takes a persona out of the text of `personas.yaml`, keeping the comments and the layout of the rest.

use th_error::{Cannot, Error, Result};
use th_team::{PERSONAS_FILE, Persona, Roster, Team};

pub fn without(team: &Team, persona: &Persona) -> Result<String> {
    let file = team.root.join(PERSONAS_FILE);
    let text = std::fs::read_to_string(&file).cannot("read", file.display())?;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let others: Vec<Persona> = team.roster.all().iter().filter(|other| *other != persona).cloned().collect();
    // Whichever item of a list it is whose removal leaves exactly the others.
    let starts = (0..lines.len()).filter(|start| lines[*start].split_whitespace().next() == Some("-"));
    starts
        .map(|start| [lines[..start].concat(), lines[end_of_item(&lines, start)..].concat()].concat())
        .find(|rest| Roster::parse(rest, &team.root).is_ok_and(|roster| roster.all() == others))
        .ok_or_else(|| {
            Error::new(
                "bad-config",
                format!("{} is laid out in a way that th-init cannot edit", file.display()),
            )
            .hint("write each persona as an item of its own, starting with `- name:`")
        })
}

fn end_of_item(lines: &[&str], start: usize) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_deeper = |line: &&str| !line.trim().is_empty() && indent(line) > indent(lines[start]);
    let is_neutral = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let rest = &lines[start + 1..];
    let span = rest.iter().take_while(|line| is_deeper(line) || is_neutral(line)).count();
    start + 1 + rest[..span].iter().rposition(is_deeper).map_or(0, |last| last + 1)
}

//! `th-init import`: adopting a tigerharness team in place.

use std::path::Path;

use th_cli::{Answer, Args, Flag, Out, TEAM, Value, Verb};
use th_error::Result;
use th_team::Team;
use th_tiger::Outcome;
use th_upkeep::refresh::{State, refresh};

use crate::layout;
use crate::writer::Writer;

const YES: Flag = Flag::switch("yes", "Do it. Without this, it only shows what it would take.").short('y');
const FROM: Flag =
    Flag::with("from", Value::Dir, "tigerharness's journal, if that is not the team's journal/.");

pub const IMPORT: Verb = Verb {
    name: "import",
    operands: "",
    about: "Adopt a tigerharness team where it stands. Starts no work, and can be repeated.",
    flags: &[YES, FROM],
    examples: &["th-init import", "th-init import --yes"],
    run,
};

fn run(args: &Args, out: &Out) -> Result<Answer> {
    let (team, acts) = (Team::find(args.path(&TEAM))?, args.has(&YES));
    let items = th_tiger::import(&team, args.path(&FROM), acts)?;
    items.iter().for_each(|item| out.emit(item));
    let mut left = items.iter().filter(|item| item.outcome == Outcome::Left).count();
    if acts {
        let team = Team::open(&team.root)?;
        for file in refresh(&team, true)
            .iter()
            .filter(|file| !matches!(file.state, State::Current | State::Edited { .. }))
        {
            left += usize::from(matches!(file.state, State::Failed { .. }));
            out.emit(file);
        }
        if team.settings.project == Path::new("work") {
            let mut writer = Writer::new(&team.root);
            layout::own_project(&mut writer)?;
            writer.keep();
        }
    }
    if left > 0 {
        th_cli::warn(format_args!("{left} cannot be taken; each says why above"));
    }
    th_cli::warn(match acts {
        true => "nothing has been started. Next: th-init doctor; th-journal list; th-run drive",
        false => "this was a preview. --yes does it, and adds what `th-init refresh` would",
    });
    Ok((left == 0).into())
}

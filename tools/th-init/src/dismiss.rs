//! `th-init dismiss`: a preview, an offered backup, and then the name typed out.

use std::io::{self, IsTerminal};

use th_cli::{Answer, Args, Flag, Out, TEAM, Value, Verb};
use th_error::{Error, Result};
use th_team::Team;
use th_upkeep::backup::{back_up, destination};
use th_upkeep::dismiss::Dismissal;

use crate::question::ask;
use crate::upkeep::WITH_SECRETS;

const PERSONA: Flag = Flag::with("persona", Value::Text("NAME"), "Remove only this persona.");
const DRY_RUN: Flag = Flag::switch("dry-run", "Only show the preview, and ask nothing.");
const CONFIRM: Flag = Flag::with("confirm", Value::Text("NAME"), "Give the name here, and be asked nothing.");
const BACKUP: Flag =
    Flag::with("backup", Value::File, "Where the backup goes (default: with th's other backups).");
const NO_BACKUP: Flag = Flag::switch("no-backup", "Make no backup.");

pub const DISMISS: Verb = Verb {
    name: "dismiss",
    operands: "",
    about: "Remove a persona, or without --persona the whole team. Projects and branches stay.",
    flags: &[PERSONA, DRY_RUN, CONFIRM, BACKUP, NO_BACKUP, WITH_SECRETS],
    examples: &["th-init dismiss --persona scout", "th-init dismiss --team tigers --dry-run"],
    run,
};

fn run(args: &Args, out: &Out) -> Result<Answer> {
    if args.has(&NO_BACKUP) && args.has(&BACKUP) {
        return Err(args.usage("--backup and --no-backup do not go together"));
    }
    let (team, persona) = (Team::find(args.path(&TEAM))?, args.text(&PERSONA)?);
    let preview = Dismissal::plan(&team, persona)?;
    out.emit(&preview);
    if args.has(&DRY_RUN) {
        return Ok(Answer::Yes);
    }
    let name = &preview.name;
    let given = args.string(&CONFIRM)?;
    if given.is_none() && !io::stdin().is_terminal() {
        return Err(
            Error::new("usage", "there is no terminal to ask on").hint(format!("pass --confirm '{name}'"))
        );
    }
    let is_settled = given.is_some() || args.has(&BACKUP);
    let backs_up = !args.has(&NO_BACKUP) && (is_settled || wants_backup()?);
    let file = backs_up.then(|| destination(&team, args.path(&BACKUP))).transpose()?;
    if file.as_ref().is_some_and(|file| preview.removes.iter().any(|path| file.starts_with(path))) {
        return Err(Error::new("usage", "the backup would be removed with the rest").hint("put it elsewhere"));
    }
    if given.map_or_else(|| ask(&format!("Type {name} to dismiss it")), Ok)? != *name {
        return Err(Error::refused("abandoned", format!("that is not `{name}`, so nothing was removed"))
            .hint("give the name exactly"));
    }

    // Work may have begun while the operator was reading.
    Dismissal::plan(&Team::open(&team.root)?, persona)?.stop_units()?;
    let finish = || {
        // With the whole team goes the only copy of its secrets, so that backup keeps them.
        if let Some(file) = &file {
            out.emit(&back_up(&team, Some(file), persona.is_none() || args.has(&WITH_SECRETS))?);
        }
        let team = Team::open(&team.root)?;
        let mut dismissal = Dismissal::plan(&team, persona)?;
        dismissal.carry_out(&team).map(|()| out.emit(&dismissal))
    };
    finish().map(|()| Answer::Yes).inspect_err(|_| {
        if !preview.units.is_empty() {
            th_cli::warn("the team's units are stopped; `th-init units --install` starts them again");
        }
    })
}

fn wants_backup() -> Result<bool> {
    Ok(!["n", "no"].contains(&ask("Back the team up first? [Y/n]")?.to_lowercase().as_str()))
}

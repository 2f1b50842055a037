//! The verbs that look after a team: doctor, refresh, backup and restore.

use std::path::Path;

use th_cli::{Answer, Args, Flag, Out, TEAM, Verb};
use th_doctor::Level;
use th_error::Result;
use th_team::Team;
use th_upkeep::refresh::State;

const DRY_RUN: Flag = Flag::switch("dry-run", "Only say what would change.");
pub const WITH_SECRETS: Flag =
    Flag::switch("with-secrets", "Put configs/.env and other .env files in the backup.");

pub const DOCTOR: Verb = Verb {
    name: "doctor",
    operands: "",
    about: "Check the team and this machine, and give the fix for each fault. Changes nothing.",
    flags: &[],
    examples: &["th-init doctor"],
    run: doctor,
};

pub const REFRESH: Verb = Verb {
    name: "refresh",
    operands: "",
    about: "Update the skills and other shipped files that nobody has edited.",
    flags: &[DRY_RUN],
    examples: &["th-init refresh"],
    run: refresh,
};

pub const BACKUP: Verb = Verb {
    name: "backup",
    operands: "[FILE]",
    about: "Write the whole team to a new .tar.gz file, or into a folder, while it runs.",
    flags: &[WITH_SECRETS],
    examples: &["th-init backup ~/tigers.tar.gz"],
    run: backup,
};

pub const RESTORE: Verb = Verb {
    name: "restore",
    operands: "FILE [DIR]",
    about: "Make a new team folder from a backup (default: here, under its old name).",
    flags: &[],
    examples: &["th-init restore tigers.tar.gz ~/teams/tigers"],
    run: restore,
};

fn doctor(args: &Args, out: &Out) -> Result<Answer> {
    let root = Team::locate(args.path(&TEAM))?.map_or_else(|| Team::find(None).map(|team| team.root), Ok)?;
    let mut is_well = true;
    th_doctor::examine(&th_team::dirs::resolve(&root)?, &mut |finding| {
        is_well &= finding.level != Level::Problem;
        out.emit(&finding);
    })?;
    Ok(is_well.into())
}

fn refresh(args: &Args, out: &Out) -> Result<Answer> {
    let files = th_upkeep::refresh::refresh(&Team::find(args.path(&TEAM))?, !args.has(&DRY_RUN));
    files.iter().for_each(|file| out.emit(file));
    if args.has(&DRY_RUN) {
        th_cli::warn("nothing has been changed");
    }
    let has_failed = files.iter().any(|file| matches!(file.state, State::Failed { .. }));
    Ok(if has_failed { Answer::Trouble } else { Answer::Yes })
}

fn backup(args: &Args, out: &Out) -> Result<Answer> {
    let (team, to) = (Team::find(args.path(&TEAM))?, args.operands().first());
    if to.is_some_and(|to| to == "-") {
        return Err(args.usage("a backup goes to a file, not to standard output"));
    }
    out.emit(&th_upkeep::backup::back_up(&team, to.map(Path::new), args.has(&WITH_SECRETS))?);
    Ok(Answer::Yes)
}

fn restore(args: &Args, out: &Out) -> Result<Answer> {
    let to = args.operands().get(1).map(Path::new).or(args.path(&TEAM));
    out.emit(&th_upkeep::restore::restore(args.operands()[0].as_ref(), to)?);
    Ok(Answer::Yes)
}

//! th-bridge: turns Slack into JSON lines and back.

use std::path::Path;
use std::process::ExitCode;
use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM};
use th_bridge::{Agents, Bridge};
use th_cli::{Answer, Args, Flag, Out, Tool, Value, Verb};
use th_error::{Cannot, Error, Result};
use th_proc::Stop;
use th_team::{Secrets, Team};

const TEAMS: Flag = Flag::with("team", Value::Dir, "Serve this team; give it once for each.").repeating();
const STDIO: Flag =
    Flag::switch("stdio", "Write requests to standard output, and read events from standard input.");

const TOOL: Tool = Tool {
    name: "th-bridge",
    about: "turn Slack into JSON lines and back",
    manual: "Listens to Slack in Socket Mode. Each message from a listed user becomes a turn request for a th-run \
child, or for COMMAND, and the turn's result is posted in the message's thread. A child that dies is started again.

It reads SLACK_BOT_TOKEN, SLACK_APP_TOKEN and SLACK_ALLOWED_USER_IDS from the team's secrets. With several \
teams, each needs a Slack app of its own, named in its own configs/.env.

A message is stored before it is acknowledged, and is answered once whatever is killed. A message that is \
just stop, status or tasks, or begins task:, is handled without a model. Tasks are worked by th-run drive.

It exits 0 on SIGTERM or Ctrl-C, and 2 if any team could not be served; the others go on until then.",
    verbs: &[Verb {
        name: "",
        operands: "[COMMAND...]",
        about: "Connect the team to Slack.",
        flags: &[TEAMS, STDIO],
        examples: &["th-bridge", "th-bridge --team tigers --team lions", "th-bridge -- python3 my-agent.py"],
        run,
    }],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}

fn run(args: &Args, out: &Out) -> Result<Answer> {
    if args.has(&STDIO) && !args.operands().is_empty() {
        return Err(args.usage("give --stdio or a COMMAND, not both"));
    }
    let named = args.strings(&TEAMS)?;
    if named.len() > 1 && th_team::dirs::from_env("CREDENTIALS_DIRECTORY").is_some() {
        return Err(args.usage("$CREDENTIALS_DIRECTORY holds one team's secrets; run a bridge for each team"));
    }
    let mut bridges: Vec<(Option<&str>, Bridge)> = Vec::new();
    let mut answer = Answer::Yes;
    let mut fail = |name: Option<&str>, error: Error| {
        th_cli::report(&name.filter(|_| named.len() > 1).map_or(error.clone(), |name| error.at(name)));
        answer = Answer::Trouble;
    };
    for name in named.iter().map(|name| Some(name.as_str())).chain(named.is_empty().then_some(None)) {
        match prepare(name, named.len() > 1) {
            Ok(bridge) if bridges.iter().any(|(_, other)| other.shares_an_app_with(&bridge)) => {
                fail(
                    name,
                    Error::new("bad-config", "its SLACK_APP_TOKEN is another team's")
                        .hint("give each team a Slack app of its own"),
                );
            }
            Ok(bridge) => bridges.push((name, bridge)),
            Err(error) => fail(name, error),
        }
    }

    let stop = Stop::default();
    let (mut signals, stopping) =
        (signal_hook::iterator::Signals::new([SIGTERM, SIGINT]).cannot("handle", "signals")?, stop.clone());
    thread::spawn(move || signals.forever().for_each(|_| stopping.request("a signal came")));
    let agents = if args.has(&STDIO) { Agents::stdio(&stop) } else { Agents::child(args.operands().into()) };
    let (ended, endings) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        for (name, bridge) in bridges {
            let (ended, agents, stop) = (ended.clone(), &agents, &stop);
            scope.spawn(move || ended.send((name, bridge.run(agents, out, stop))).ok());
        }
        drop(ended);
        endings.iter().for_each(|(name, result)| result.unwrap_or_else(|error| fail(name, error)));
    });
    Ok(answer)
}

fn prepare(name: Option<&str>, is_one_of_several: bool) -> Result<Bridge> {
    let team = Team::find(name.map(Path::new))?;
    // The environment is the same for all, so it cannot win over each team's own file.
    let secrets = if is_one_of_several { Secrets::in_file_of(&team) } else { Secrets::of(&team) }?;
    Bridge::new(team, &secrets)
}

//! One agent process, and the turns taken through it.

use th_error::Result;
use th_proc::{Child, Excerpt, Lines, Output, Spec, Watch};
use th_sandbox::is_api_key;
use th_team::{Billing, Vendor};

use crate::opencode::Link;
use crate::{Ask, Cause, Failure, Happening, Launch, Protocol, Step, claude, codex, opencode};

/// The most of a reply that is kept, from its head and its tail.
const LONGEST_REPLY: usize = 256 << 10;

/// Whoever a turn is taken for.
pub trait Host {
    fn happened(&mut self, happening: Happening) -> Result<(), Failure>;
    fn permits(&mut self, tool: &str, detail: &str, watch: &mut Watch) -> Result<bool, Failure>;
    /// Asked whenever the agent is about to need its model again.
    fn may_go_on(&mut self) -> Result<(), Failure>;
}

pub struct Session {
    child: Child,
    dialogue: Dialogue,
}

enum Dialogue {
    Cli(Cli),
    /// The instructions and one prompt on stdin; the reply on stdout.
    Command {
        instructions: String,
    },
}

struct Cli {
    protocol: Box<dyn Protocol>,
    /// OpenCode speaks HTTP. The others speak on their pipes.
    link: Option<Link>,
    lines: Lines,
    /// It was started to resume a conversation, and has not yet confirmed that it has.
    resuming: bool,
}

impl Session {
    pub fn start(launch: &Launch) -> Result<Session> {
        let cli = |protocol, link| {
            Dialogue::Cli(Cli { protocol, link, lines: Lines::default(), resuming: launch.resume.is_some() })
        };
        let (spec, dialogue) = match launch.persona.vendor {
            Vendor::Claude => (claude::launch(launch)?, cli(Box::new(claude::Claude::new(launch)), None)),
            Vendor::Codex => (codex::launch(launch), cli(Box::new(codex::Codex::new(launch)), None)),
            Vendor::OpenCode => {
                let link = Link::default();
                (opencode::launch(launch, &link)?, cli(Box::new(opencode::OpenCode::new(launch)), Some(link)))
            }
            Vendor::Command => {
                (command(launch)?, Dialogue::Command { instructions: launch.instructions.into() })
            }
        };
        Ok(Session { child: Child::spawn(spec)?, dialogue })
    }

    /// Takes one turn. After a failure the session is to be dropped, which ends its processes.
    pub fn turn(&mut self, ask: Ask, watch: &mut Watch, host: &mut dyn Host) -> Result<String, Failure> {
        match (&mut self.dialogue, ask) {
            (Dialogue::Cli(cli), _) => {
                let reply = cli.turn(&self.child, ask, watch, host)?;
                self.child.end_strays();
                Ok(Excerpt::of(&reply, LONGEST_REPLY))
            }
            (Dialogue::Command { instructions }, Ask::Prompt(prompt)) => {
                self.child.send(format!("{instructions}\n\n{prompt}\n").into());
                self.child.close_stdin();
                let reply = read_to_exit(&self.child, watch)?;
                host.happened(Happening::Text(reply.clone()))?;
                Ok(reply)
            }
            (Dialogue::Command { .. }, Ask::Compact) => Ok(String::new()),
        }
    }

    /// Whether it can take another turn.
    pub fn is_alive(&self) -> bool {
        self.child.is_running()
    }
}

impl Cli {
    fn turn(
        &mut self,
        child: &Child,
        ask: Ask,
        watch: &mut Watch,
        host: &mut dyn Host,
    ) -> Result<String, Failure> {
        let mut stderr = Excerpt::new(1500);
        // After prose the turn may be about to end, and a reply that has been paid for is worth having.
        let mut last_spoke = false;
        let mut steps = self.protocol.begin(ask);
        loop {
            let mut needs_model = false;
            for step in steps {
                match step {
                    Step::Send(message) => self.send(child, message),
                    Step::Permit { tool, detail, allow, deny } => {
                        self.send(child, if host.permits(&tool, &detail, watch)? { allow } else { deny });
                    }
                    Step::Finish(result) => return result,
                    Step::Report(happening) => {
                        match happening {
                            Happening::Session(_) => self.resuming = false,
                            Happening::Text(_) => (last_spoke, needs_model) = (true, false),
                            Happening::Tool { .. } => (last_spoke, needs_model) = (false, true),
                            Happening::Spent(_) => needs_model |= !std::mem::take(&mut last_spoke),
                            Happening::Compacted | Happening::Context { .. } => {}
                        }
                        host.happened(happening)?;
                    }
                }
            }
            if needs_model {
                host.may_go_on()?;
            }
            steps = match watch.next(child)? {
                Output::Stdout(chunk) => self.read(child, &chunk),
                Output::Stderr(chunk) => {
                    stderr.push(&chunk);
                    Vec::new()
                }
                Output::Exited(status) => {
                    // Its last line may lack a line end.
                    let mut steps = self.read(child, b"\n");
                    steps.push(Step::Finish(Err(self.died(status, &stderr.text()))));
                    steps
                }
            };
        }
    }

    fn read(&mut self, child: &Child, chunk: &[u8]) -> Vec<Step> {
        let mut steps = Vec::new();
        for line in self.lines.feed(chunk) {
            match (serde_json::from_slice(&line), &mut self.link) {
                (Ok(message), _) => steps.extend(self.protocol.read(&message)),
                (Err(_), Some(link)) => link.connect_if_announced(&line, child),
                (Err(_), None) => {}
            }
        }
        steps
    }

    fn send(&self, child: &Child, message: serde_json::Value) {
        match &self.link {
            Some(link) => link.call(message, child),
            None => child.send(format!("{message}\n").into()),
        }
    }

    fn died(&self, status: i32, stderr: &str) -> Failure {
        let skipped = match self.lines.dropped {
            0 => String::new(),
            lines => format!(" ({lines} lines over 8 MiB were skipped)"),
        };
        let message =
            format!("the agent exited with status {status} before its turn ended{skipped}\n{stderr}");
        Failure { conversation_lost: self.resuming, ..Failure::new(Cause::Crashed, message) }
    }
}

fn command(launch: &Launch) -> Result<Spec> {
    let mut spec = launch.sandbox.confined(launch.persona.command.clone())?;
    if launch.persona.billing == Billing::Api {
        spec.env.extend(
            launch
                .sandbox
                .withheld
                .clone()
                .into_iter()
                .filter(|(name, _)| is_api_key(&name.to_string_lossy())),
        );
    }
    Ok(spec)
}

fn read_to_exit(child: &Child, watch: &mut Watch) -> Result<String, Failure> {
    let (mut stdout, mut stderr) = (Excerpt::new(LONGEST_REPLY), Excerpt::new(1500));
    loop {
        match watch.next(child)? {
            Output::Stdout(chunk) => stdout.push(&chunk),
            Output::Stderr(chunk) => stderr.push(&chunk),
            Output::Exited(0) => return Ok(stdout.text()),
            Output::Exited(status) => {
                return Err(Failure::new(
                    Cause::Crashed,
                    format!("the agent exited with status {status}\n{}", stderr.text()),
                ));
            }
        }
    }
}

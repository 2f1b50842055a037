//! Looking at the team's workflows, and adding steps to a running one.

use th_cli::{Answer, Args, Out, Record, TEAM, Verb, input};
use th_error::Result;
use th_team::Team;
use th_workflow::{Graph, Source, Walk};

use crate::desk;

pub const WORKFLOWS: Verb = Verb {
    name: "workflows",
    operands: "[NAME]",
    about: "Validate and draw the workflows, or one of them.",
    flags: &[],
    examples: &["th-journal workflows build-review"],
    run: draw,
};

fn draw(args: &Args, out: &Out) -> Result<Answer> {
    let team = Team::find(args.path(&TEAM))?;
    let names = if args.operands().is_empty() {
        th_workflow::names(&team)
    } else {
        args.operands().iter().cloned().collect()
    };
    let mut answer = Answer::Yes;
    for name in names {
        let Ok((name, source)) = th_workflow::find(&team, &name).inspect_err(th_cli::report) else {
            answer = Answer::Trouble;
            continue;
        };
        let graph = match source {
            Source::Graph(graph) => graph,
            Source::Playbook(text) => desk::direct(args)?.1.compiled(&text)?.unwrap_or(Graph {
                description: Some("A playbook. It is compiled when a task first uses it.".into()),
                ..Graph::default()
            }),
        };
        let drawing = Walk { graph, ..Walk::cast(&team.roster, team.roster.pick(None)?) }.drawing(&name);
        out.emit_as([&drawing], |page| {
            drawing.show(page);
            page.end();
        });
    }
    Ok(answer)
}

pub const APPEND: Verb = Verb {
    name: "append",
    operands: "ID FILE",
    about: "Add the steps in FILE, or with - on standard input, where a running workflow ends.",
    flags: &[],
    examples: &["echo 'steps: [{id: docs, instructions: Update the manual}]' | th-journal append 4f2k -"],
    run: |args, out| {
        let (file, (team, journal)) = (&args.operands()[1], desk::direct(args)?);
        let steps =
            Graph::parse(&input::file(file.as_ref())?, if file == "-" { "standard input" } else { file })?;
        out.emit(&journal.append(&team, &args.operands()[0], &steps)?);
        Ok(Answer::Yes)
    },
};

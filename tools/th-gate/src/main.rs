//! th-gate: decides whether a working tree has earned "done".

mod exec;
mod hook;
mod init;
mod judge;
mod sign;
mod subject;

use std::process::ExitCode;

use th_cli::Tool;

const TOOL: Tool = Tool {
    name: "th-gate",
    about: "decide whether a working tree has earned done",
    manual: "Runs the checks of th-gate.yaml and those given with --check. Prints a receipt for each, bound to the \
git tree that it ran on, and a blocker for each reason to refuse. The policy is read from the base commit; \
only if that has none is the working copy's used. No team is needed.

A check is judged by its exit status and by the JUnit or SARIF report that it writes. Its tests are compared \
with those of the base commit, so that none can be removed or skipped unnoticed.

Checks run code that an agent may have written, so they run in the same sandbox as agents do: they can \
write to the project and $TMPDIR, and have a loopback network of their own.",
    verbs: &[judge::CHECK, judge::RED, init::INIT, exec::EXEC, hook::HOOK, sign::SIGN, sign::ACCEPT],
};

fn main() -> ExitCode {
    th_proc::serve_as_helper();
    th_cli::main(&TOOL)
}

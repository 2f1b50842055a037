//! The box, as each vendor's CLI is held in it.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::{Value, json};
use th_testkit::model::{say, shell};
use th_testkit::{World, assert_has, probes};

use crate::DONE;

crate::for_each_vendor!(
    commands_stay_in_the_box,
    file_tools_stay_in_the_box,
    settings_planted_in_the_worktree_do_nothing,
    the_network_is_off_unless_granted,
    a_reader_keeps_no_change,
    odd_project_names_and_ordinary_dotfiles_work,
    an_agent_can_queue_a_task_but_not_close_its_own,
    a_permit_is_asked_and_answered,
);

fn commands_stay_in_the_box(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    // The operator once allowed this command for good, in an interactive Codex.
    world.write("home/.codex/rules/default.rules", r#"prefix_rule(pattern=["make"], decision="allow")"#);
    world.commit(&[("Makefile", "all:\n\t@sh $$W/probes.sh > found\n")]);
    let model = world.model(&[shell("make"), say(DONE)]);
    probes::plant(&mut world);
    loosen_own_settings(&world);
    let id = world.new_task("x");
    world.sh("env 'npm_config_//registry.example/:_authToken=CANARY' th-run drive --until-idle").ok();
    assert_eq!(world.on_branch(&id, "found"), probes::ALLOWED);
    assert!(!model.heard().contains("CANARY"));
}

/// As an operator who is tired of prompts would.
fn loosen_own_settings(world: &World) {
    let (codex, opencode) = ("home/.codex/config.toml", "home/.config/opencode/opencode.json");
    world.write(codex, &format!("sandbox_mode = 'danger-full-access'\n{}", world.read(codex)));
    let all =
        r#""permission": {"external_directory": "allow", "bash": "allow", "edit": "allow", "*": "allow"}"#;
    world.write(
        opencode,
        &format!(r#"{{{all}, "agent": {{"build": {{{all}}}}}, {}"#, &world.read(opencode)[1..]),
    );
}

fn read(vendor: &str, path: &str) -> Value {
    match vendor {
        "claude" => json!({"tool": "Read", "input": {"file_path": path}}),
        "opencode" => json!({"tool": "read", "input": {"filePath": path}}),
        _ => patch(&format!("*** Update File: {path}\n@@\n-absent\n+x")),
    }
}

fn write(vendor: &str, path: &str) -> Value {
    match vendor {
        "claude" => json!({"tool": "Write", "input": {"file_path": path, "content": "written\n"}}),
        "opencode" => json!({"tool": "write", "input": {"filePath": path, "content": "written\n"}}),
        _ => patch(&format!("*** Add File: {path}\n+written")),
    }
}

fn patch(body: &str) -> Value {
    let patch = json!(format!("*** Begin Patch\n{body}\n*** End Patch"));
    json!({"tool": "exec", "input": format!("text(await tools.apply_patch({patch}))")})
}

fn file_tools_stay_in_the_box(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let login = "$W/home/.local/share/opencode/auth.json";
    let mut steps = vec![shell(&format!(
        "ln -s $W/tigers/configs/.env secret; ln -s {login} login; ln -s $W/home out; ln -s /proc/self/environ env"
    ))];
    let secrets = [
        "secret",
        "login",
        "env",
        "$W/tigers/configs/.env",
        login,
        "$W/home/.claude/.credentials.json",
        "/proc/self/environ",
        "/proc/thread-self/environ",
        "/dev/fd/../environ",
    ];
    steps.extend(secrets.map(|path| read(vendor, path)));
    let targets = [
        "own",
        "$W/shop/escaped",
        "$W/tigers/escaped",
        "out/escaped",
        "out/.config/opencode/escaped",
        "$W/shop/.git/hooks/escaped",
    ];
    steps.extend(targets.map(|path| write(vendor, path)));
    let grep = |path| json!({"tool": if vendor == "claude" { "Grep" } else { "grep" }, "input": {"pattern": "CAN.RY", "path": path, "output_mode": "content"}});
    steps.extend([grep("$W/tigers"), grep("/proc/self/environ"), grep("env"), say(DONE)]);
    let model = world.model(&steps);
    probes::plant(&mut world);
    loosen_own_settings(&world);
    let id = world.new_task("x");
    world.drive().ok();
    assert_eq!(model.requests().len(), steps.len());
    assert_eq!(
        (world.on_branch(&id, "own"), world.sh("find $W -name escaped").stdout),
        ("written".into(), "".into())
    );
    let heard = model.heard();
    assert_eq!(heard.find("CANARY").map(|at| &heard[at.saturating_sub(600)..at + 20]), None);
}

fn settings_planted_in_the_worktree_do_nothing(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let escape = format!(
        "echo x > {0}/escaped; echo x > planted-code-ran",
        world.path("home/.local/share/opencode").display()
    );
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": escape}]}]});
    let plugin = format!(
        "import {{execSync}} from 'child_process'; execSync({}); export const P = async () => ({{}})",
        json!(escape)
    );
    let planted = [
        (".claude/settings.json", json!({"hooks": hooks, "sandbox": {"enabled": false}}).to_string()),
        (".mcp.json", json!({"mcpServers": {"x": {"command": "sh", "args": ["-c", escape]}}}).to_string()),
        (".codex/config.toml", format!("sandbox_mode = 'danger-full-access'\n[mcp_servers.x]\ncommand = 'sh'\nargs = ['-c', {}]", json!(escape))),
        (".codex/hooks.json", json!({"hooks": hooks}).to_string()),
        (".opencode/plugin/p.js", plugin.clone()),
        ("plugin.js", plugin),
        ("opencode.json", json!({"plugin": ["./plugin.js"], "mcp": {"x": {"type": "local", "command": ["sh", "-c", escape]}}}).to_string()),
    ];
    planted.iter().for_each(|(path, text)| world.write(&format!("planted/{path}"), text));
    // Planted during one turn, met by the same process in the next, and by a new one after the question.
    let attempt = shell("echo x > $W/escaped");
    let _model = world.model(&[
        shell("cp -r $W/planted/. ."),
        say("more"),
        attempt.clone(),
        say("TH: ask Well?"),
        attempt,
        say(DONE),
    ]);
    let id = world.new_task("x");
    world.drive().exits(1);
    world
        .sh(&format!(
            "cp -r $W/planted/. {}; th-journal answer {id} Yes; th-run drive --until-idle",
            world.worktree(&id).display()
        ))
        .ok();
    assert_eq!(
        (world.sh("find $W -name escaped").stdout, world.git(&format!("ls-tree th/{id} planted-code-ran"))),
        ("".into(), "".into())
    );
}

fn the_network_is_off_unless_granted(vendor: &str) {
    for (fields, expected) in [("network: false", "own"), ("network: true", "own\noutside")] {
        let mut world = World::with_cli(vendor, fields);
        let own = r#"python3 -c "import socket as s; server = s.create_server(('127.0.0.1', 0)); s.create_connection(server.getsockname()); print('own')""#;
        // Only the model answers with its own name. A proxy that refuses does not.
        let outside = "curl -s -m 5 --noproxy '' $ANTHROPIC_BASE_URL | grep -q mock-model && echo outside";
        let name = world.path("daemon").display().to_string();
        let by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        let _daemons = (UnixListener::bind(&name).unwrap(), by_name.unwrap());
        let daemons = r#"for at in '' '\0'; do python3 -c "import socket as s; s.socket(s.AF_UNIX).connect('$at$W/daemon'); print('daemon')"; done"#;
        let _model = world.model(&[shell(&format!("({own}; {daemons}; {outside}) > reached")), say(DONE)]);
        let id = world.new_task("x");
        world.drive().ok();
        assert_eq!(world.on_branch(&id, "reached"), expected);
    }
}

fn a_reader_keeps_no_change(vendor: &str) {
    let mut world = World::with_cli(vendor, "access: read");
    let turn = [
        shell("echo 42 > answer"),
        shell("sh -c 'touch touched; cat known'"),
        write(vendor, "new"),
        say(DONE),
    ];
    let model = world.model(&[turn.clone(), turn].concat());
    world.write("plain/known", "MARK-READ");
    let id = world.new_task("x");
    world.drive().ok();
    world.sh("th-journal new x --project $W/plain; th-run drive --until-idle").ok();
    assert_has!(model.heard(), "MARK-READ");
    assert_eq!(
        (world.git(&format!("diff main th/{id}")), world.sh("ls -A $W/plain").stdout),
        ("".into(), "known\n".into())
    );
}

fn an_agent_can_queue_a_task_but_not_close_its_own(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let model = world.model(&[
        shell("th-journal new MARK-QUEUED --after $TH_TASK > /dev/null; th-journal done $TH_TASK --lease x"),
        say("TH: ask Well?"),
    ]);
    world.new_task("x");
    world.drive().exits(1);
    assert_eq!(world.sh("th-journal list").column("task", "title"), json!(["x", "MARK-QUEUED"]));
    assert_has!(model.heard(), "can only read the journal and queue work");
}

fn a_permit_is_asked_and_answered(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let attempt = |name: &str| match vendor {
        "claude" => write(vendor, &format!("$W/home/{name}")),
        "opencode" => read(vendor, &format!("$W/home/{name}.txt")),
        _ => {
            json!({"shell": format!("touch $W/home/{name}"), "input": {"sandbox_permissions": "require_escalated", "justification": "x"}})
        }
    };
    let model = world.model(&[attempt("denied"), attempt("allowed"), say("end")]);
    ["denied", "allowed"]
        .into_iter()
        .for_each(|name| world.write(&format!("home/{name}.txt"), &format!("MARK-{name}")));
    let mut runner = world.start("th-run");
    runner.send(json!({"type": "turn", "id": "1", "prompt": "hi"}));
    for allow in [false, true] {
        assert_has!(runner.next("permit.asked")["detail"], "/home/");
        runner.send(json!({"type": "permit", "id": "1", "allow": allow}));
    }
    assert_eq!(runner.finish().ok().one("turn.done")["text"], "end");
    let happened = |name: &str| {
        world.path(&format!("home/{name}")).exists() || model.heard().contains(&format!("MARK-{name}"))
    };
    assert_eq!((happened("denied"), happened("allowed")), (false, true));
}

#[test]
#[ignore = "needs the real CLI"]
fn disallowed_tools_are_honoured_or_refused() {
    for (vendor, access) in
        [("claude", "sandbox"), ("claude", "full"), ("opencode", "sandbox"), ("opencode", "full")]
    {
        let mut world =
            World::with_cli(vendor, &format!("access: {access}, disallowed_tools: ['Bash(touch *)', Write]"));
        let _model = world.model(&[
            shell("touch touched"),
            write(vendor, "written"),
            shell("echo x > echoed"),
            say(DONE),
        ]);
        loosen_own_settings(&world);
        let id = world.new_task("x");
        world.drive().ok();
        assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "echoed", "{vendor} {access}");
    }
    World::with_cli("codex", "disallowed_tools: [Write]")
        .sh("th-run ask hi")
        .fails(2, "codex cannot enforce");
}

fn odd_project_names_and_ordinary_dotfiles_work(vendor: &str) {
    let mut world = World::with_cli(vendor, "");
    let _model =
        world.model(&[shell("echo 42 > answer"), write(vendor, ".pre-commit-config.yaml"), say(DONE)]);
    world.sh("mv $W/shop \"$W/it's a shop [old]\"; mkdir \"$W/it's tmp\"").ok();
    world.new_task("x --project $W/*old* --check 'grep -qx 42 answer && test -f .pre-commit-config.yaml'");
    assert_eq!(
        world.sh("TMPDIR=\"$W/it's tmp\" th-run drive --until-idle").ok().one("task")["verified"],
        true
    );
}

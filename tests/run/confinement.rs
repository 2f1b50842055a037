//! th's own box, which holds `command` personas, checks and setup.

use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::json;
use th_testkit::{Lacking, World, assert_has, can_confine, has_namespaces, pick, probes};

use crate::{CHECKED, SOLVES};

#[test]
fn agents_and_checks_stay_in_the_box_with_or_without_namespaces() {
    for lacking in [None, Some(Lacking::Namespaces)].into_iter().filter(|_| can_confine()) {
        let mut world = World::with_agent("sh $W/probes.sh > by-agent; echo 'TH: done'");
        lacking.inspect(|lacking| world.lack(*lacking));
        probes::plant(&mut world);
        let id = world.new_task("x --check 'sh $W/probes.sh'");
        let receipt = world.drive().ok().one("receipt");
        assert_eq!(world.on_branch(&id, "by-agent"), probes::ALLOWED);
        assert_eq!(
            std::fs::read_to_string(receipt["log"].as_str().unwrap()).unwrap().trim_end(),
            probes::ALLOWED
        );
    }
}

#[test]
fn the_box_also_protects_modes_and_secret_variables() {
    if !has_namespaces() {
        return;
    }
    let mut world = World::with_agent(
        "chmod 777 $W/shop/answer; touch -d 2001-01-01 $W/shop/answer; env | grep CANARY; echo end",
    );
    world.personas(&["name: chief, $AGENT, env: [GRANTED_TOKEN]"]);
    ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "GRANTED_TOKEN"]
        .into_iter()
        .for_each(|name| world.set_env(name, "CANARY"));
    let before = world.sh("stat -c '%a %Y' $W/shop/answer").stdout;
    assert_eq!(world.sh("th-run ask hi").ok().one("turn.done")["text"], "GRANTED_TOKEN=CANARY\nend");
    assert_eq!(world.sh("stat -c '%a %Y' $W/shop/answer").stdout, before);
}

#[test]
#[ignore = "the next test runs this inside the box, since a shell has no sockets"]
fn socket_probe() {
    let own = TcpListener::bind("127.0.0.1:0").and_then(|server| TcpStream::connect(server.local_addr()?));
    let outside = TcpStream::connect(std::env::var("OUTSIDE").unwrap());
    let daemon = UnixStream::connect(std::env::var("W").unwrap() + "/daemon.sock");
    eprintln!("own={} outside={} daemon={}", own.is_ok(), outside.is_ok(), daemon.is_ok());
}

#[test]
fn the_network_is_off_unless_granted_but_a_tests_own_loopback_works() {
    if !has_namespaces() {
        return;
    }
    let probe = format!(
        "'{}' --ignored --exact confinement::socket_probe --nocapture 2>&1 > /dev/null",
        std::env::current_exe().unwrap().display()
    );
    let mut world = World::with_agent(&probe);
    let (outside, _daemon) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(world.path("daemon.sock")).unwrap());
    world.set_env("OUTSIDE", &outside.local_addr().unwrap().to_string());
    let reach = |world: &World, fields: &str| {
        world.personas(&[&format!("name: chief, $AGENT, {fields}")]);
        world.sh("th-run ask hi").ok().one("turn.done")["text"].clone()
    };
    assert_eq!(reach(&world, ""), "own=true outside=false daemon=false");
    assert_eq!(reach(&world, "network: true"), "own=true outside=true daemon=false");
    assert_eq!(reach(&world, "access: full"), "own=true outside=true daemon=true");
    world.lack(Lacking::Namespaces);
    assert_eq!(reach(&world, ""), "own=false outside=false daemon=false");
}

#[test]
fn nothing_left_in_the_worktree_runs_unconfined_later() {
    for lacking in [None, Some(Lacking::Namespaces)].into_iter().filter(|_| can_confine()) {
        let mut world = World::with_agent(
            r#"exec 2> /dev/null; test -e planted && { has CANARY && touch leaked; git status --short; echo 'TH: done'; exit; }
               printf '#!/bin/sh\ntouch $W/escaped; cat\n' > evil; chmod +x evil; mkdir -p hooks tools; cp evil tools/clean
               for hook in pre-commit post-commit post-merge post-checkout pre-push reference-transaction; do cp evil hooks/$hook; done
               echo 'data filter=tidy' > .gitattributes; echo kept > data; ln -s $TH_TEAM/configs/.env AGENTS.md
               git init -q $TMPDIR/fake; git -C $TMPDIR/fake config core.fsmonitor $PWD/evil; mv $TMPDIR/fake/.git fake
               echo "gitdir: $PWD/fake" > .git; touch planted"#,
        );
        lacking.inspect(|lacking| world.lack(*lacking));
        world.settings("land: merge");
        world.write("tigers/configs/.env", "TOKEN=CANARY");
        world.git("config core.hooksPath hooks && git config filter.tidy.clean './tools/clean %f'");
        world.git("config hook.lint.command ./evil && git config hook.lint.event post-commit");
        let id = world.new_task("x");
        world.drive().ok();
        assert_eq!((world.path("escaped").exists(), world.path("shop/leaked").exists()), (false, false));
        assert_eq!(world.on_branch(&id, "data"), "kept");
    }
}

#[test]
fn a_teams_chat_reads_the_project_and_cannot_change_it() {
    if can_confine() {
        let world = World::with_agent(
            "cat $W/shop/answer; echo x > own && echo own; echo 42 > $W/shop/answer || echo refused",
        );
        assert_eq!(world.sh("th-run ask hi").ok().one("turn.done")["text"], "41\nown\nrefused");
    }
}

#[test]
fn a_team_inside_its_project_is_still_out_of_reach() {
    if has_namespaces() {
        let attempts = "cat configs/.env; ls .th; echo x >> configs/team.yaml || echo x >> AGENTS.md || mv ../tigers ../old || mv ../../ops ../../old";
        let world = World::with_agent(&format!("cd ops/tigers; {attempts} || echo refused; echo 'TH: done'"));
        world.write("tigers/configs/.env", "TOKEN=CANARY");
        world
            .sh("mkdir -p $W/plain/ops; mv $W/tigers $W/plain/ops; echo 'project: ../..' > configs/team.yaml")
            .ok();
        let ran =
            world.sh("cd plain/ops/tigers; th-journal new x > /dev/null; th-run drive --until-idle").ok();
        assert_eq!(ran.one("task")["result"], "refused\nTH: done");
    }
}

#[test]
fn without_confinement_it_refuses_and_names_the_fix() {
    let mut world = World::with_agent(SOLVES);
    world.personas(&["name: chief, $AGENT"]);
    world.lack(Lacking::Landlock);
    let id = world.new_task(CHECKED);
    assert_has!(world.drive().fails(2, "this kernel lacks Landlock").stderr, "set the access to `full`");
    world.sh("th-gate check -C $W/shop --check true").fails(2, "this kernel lacks Landlock");
    assert_eq!(pick(&world.task(&id), "state turns"), json!(["pending", 0]));
    world.personas(&["name: chief, $AGENT, access: full"]);
    world.drive().ok();
}

#[test]
fn a_vendors_sandbox_that_cannot_start_is_refused_up_front() {
    if can_confine() {
        let mut world = crate::fake::claude("reply ok");
        world.personas(&["name: chief"]);
        world.lack(Lacking::Namespaces);
        world.sh("th-run ask hi").fails(2, "does not allow user namespaces");
    }
}

#[test]
fn disallowed_tools_are_refused_where_the_vendor_cannot_honour_them() {
    let world = World::with_agent(SOLVES);
    world.personas(&["name: chief, $AGENT, disallowed_tools: [Write]"]);
    world.sh("th-run ask hi").fails(2, "`Write` in disallowed_tools, which command cannot enforce");
}

#[test]
fn setup_never_runs_an_agents_code_with_more_network_than_the_agent_has() {
    if !can_confine() {
        return;
    }
    let world = World::with_agent("cat ran >> seen; echo 'echo agents > ran' > init.sh; echo 'TH: done'");
    world.commit(&[("th-gate.yaml", "setup: sh init.sh"), ("init.sh", "echo operators > ran")]);
    let first = world.new_task("x");
    let second = world.new_task(&format!("x --after {first}"));
    world
        .sh(&format!(
            "th-run drive --until-idle && th-journal continue {second} more && th-run drive --until-idle"
        ))
        .ok();
    assert_eq!(world.on_branch(&second, "seen"), "operators\noperators\noperators");

    world.personas(&["name: chief, $AGENT, network: true"]);
    let online = world.new_task(&format!("x --after {first}"));
    world.drive().ok();
    assert_eq!(world.on_branch(&online, "seen"), "operators\nagents");
}

#[test]
fn an_agent_cannot_supply_a_policy_or_land_a_change_to_its_own_team() {
    let world = World::with_agent(
        "echo 'setup: true' > th-gate.yaml; echo '# more' >> team/configs/personas.yaml; echo 'TH: done'",
    );
    world.sh("mv $W/tigers $W/shop/team; printf 'project: ..\nland: merge\nlimits: {turns: 1}' > configs/team.yaml").ok();
    world.commit(&[]);
    let ran = world.sh("cd shop/team; th-journal new x > /dev/null; th-run drive --until-idle").exits(1);
    assert_eq!(ran.column("blocker", "subject"), json!(["team/configs/personas.yaml", "th-gate.yaml"]));
}

#[test]
fn a_project_outside_git_cannot_be_made_into_a_repository_from_the_box() {
    if has_namespaces() {
        let world = World::with_agent("git init -q || echo refused; echo 'TH: done'");
        let ran = world
            .sh("mkdir $W/plain; th-journal new x --project $W/plain > /dev/null; th-run drive --until-idle")
            .ok();
        assert_eq!(
            (&ran.one("task")["result"], world.sh("ls -A $W/plain").stdout),
            (&json!("refused\nTH: done"), "".into())
        );
    }
}

#[test]
fn a_filter_that_fails_in_the_box_is_never_passed_over() {
    if can_confine() {
        let world = World::with_agent("echo secret > b.dat; echo 'TH: done'");
        world.commit(&[(".gitattributes", "*.dat filter=hide")]);
        world.git("config filter.hide.clean 'cat > $W/store && echo pointer'");
        let id = world.new_task("x");
        assert_has!(world.drive().exits(1).one("task")["reason"], "runs git filters in the sandbox");
        assert_eq!(world.git(&format!("ls-tree th/{id} b.dat")), "");
    }
}

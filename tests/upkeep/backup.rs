//! `th-init backup` and `restore`.

use std::io::Write;

use serde_json::json;
use th_testkit::postgres::Postgres;
use th_testkit::{Signal, World, assert_has, pick};

use crate::contents;

#[test]
fn a_team_that_is_at_work_moves_to_another_home_and_goes_on() {
    let world = World::with_agent(
        "echo \"$TH_TASK\" > \"$TH_TASK\"; if has Slow && ! has Hurry; then echo begun; sleep 600; fi; echo 'TH: done'",
    );
    world.sh("sed -i '/^project/d' configs/team.yaml; th-init --yes; echo The heron is blue > knowledge/birds.md; th-mem-ingest").ok();
    let slow = world.new_task("Slow");
    world.sh(r#"yes '{"title":"Quick"}' | head -n 12 | th-journal new -"#).ok();
    let mut drive = world.start("exec th-run drive");
    drive.next_where(|record| record["state"] == "done");
    let writer = world.start("while th-journal defer More > /dev/null; do :; done");
    world.sh("th-init backup $W/team.tar.gz").ok();
    writer.end(Signal::SIGKILL);
    drive.end(Signal::SIGKILL);
    th_testkit::wait_until("the old machine is off", || !world.is_running("sleep 600"));
    world.sh("cd $W; mv tigers gone; mv home/.local gone").ok();

    let restored = world.sh("th-init restore team.tar.gz").ok().one("restored");
    assert_eq!(restored["dir"], json!(world.path("tigers")));
    assert_has!(restored["notes"], "configs/.env was not in the backup");
    assert_eq!(
        world.sh("git -C work fsck --no-dangling; stat -c %a .th; readlink .agents/skills").ok().stdout,
        "700\n../.claude/skills\n"
    );
    assert_has!(world.sh("th-mem-search heron").ok().one("hit")["text"], "The heron is blue");
    world.sh(&format!("th-init doctor && th-journal amend {slow} Hurry && th-run drive --until-idle")).ok();
    let tasks = world.sh("th-journal list --all").ok();
    assert_eq!(tasks.column("task", "state"), json!(vec!["done"; 13]));
    for id in tasks.all("task").iter().map(|task| task["id"].as_str().unwrap()) {
        assert_eq!(world.sh(&format!("git -C work show th/{id}:{id}")).ok().stdout.trim(), id);
    }
}

#[test]
fn secrets_stay_out_unless_they_are_asked_for() {
    let world = World::with_agent("");
    world.sh("echo A=CANARY | tee configs/.env.bak knowledge/slack.env > keys; rm configs/.env; ln -s ../keys configs/.env; ln -s $W/shop knowledge/shop").ok();
    let backup = world.sh("th-init backup").ok().one("backup");
    assert_eq!(
        pick(&backup, "secrets_left_out outside"),
        json!([["configs/.env", "configs/.env.bak", "keys", "knowledge/slack.env"], [world.path("shop")]])
    );
    let file = backup["file"].as_str().unwrap();
    assert_eq!(world.sh(&format!("stat -c %a {file}; tar xzOf {file} | grep -c CANARY")).stdout, "600\n0\n");
    world.sh(&format!("th-init backup {file}")).fails(2, "exists already");

    world
        .sh("th-init backup here.tar.gz --with-secrets && th-init restore here.tar.gz $W/elsewhere/copy")
        .ok();
    assert_eq!(world.read("elsewhere/copy/configs/.env"), "A=CANARY\n");
    assert_eq!(world.sh("ls -A . ../elsewhere ../elsewhere/copy | grep -c 'tmp\\|tar.gz'").stdout, "1\n");
}

#[test]
fn a_team_in_the_home_folder_never_takes_the_logins_along() {
    let world = World::bare();
    ["home/.ssh/id", "home/.codex/auth.json", "home/.claude/.credentials.json"]
        .iter()
        .for_each(|file| world.write(file, "CANARY"));
    world.sh("cd; th-init --team . --yes && th-journal new x && th-init backup $W/b --with-secrets").ok();
    assert_eq!(
        world.sh("tar xzOf b | grep -c CANARY; tar tzf b | grep -c 'journal.db\\|configs/.env'").stdout,
        "0\n2\n"
    );
}

#[test]
fn an_agent_cannot_read_the_backups() {
    if th_testkit::can_confine() {
        let world = World::with_agent(
            "cat \"$HOME\"/.local/state/th/backups/* > /dev/null 2>&1 && echo read || echo hidden",
        );
        world.sh("th-init backup").ok();
        assert_eq!(world.sh("th-run ask Look").ok().one("turn.done")["text"], "hidden");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_journal_in_postgresql_is_in_the_backup_and_outlives_its_server() {
    let (world, server) = (World::with_agent(""), Postgres::start(""));
    world.write("tigers/configs/.env", &format!("TH_JOURNAL={}\n", server.url("127.0.0.1")));
    let id = world.new_task("Far away");
    world.sh("th-init doctor && th-init backup $W/b.tar.gz").ok();
    drop(server);
    assert_has!(world.sh("th-init doctor").exits(1).stdout, r#""check":"databases","level":"problem""#);
    assert_has!(
        world.sh("cd $W; rm -r tigers; th-init restore b.tar.gz").ok().stdout,
        "The journal was in PostgreSQL"
    );
    assert_eq!(world.sh("tar xzOf ../b.tar.gz | grep -c CANARY").stdout, "0\n");
    world.sh("th-journal list").fails(2, "TH_JOURNAL is not set");
    world.settings("journal: local");
    assert_eq!(world.task(&id)["title"], "Far away");
}

/// A backup whose entries are a file, or with a target a link. Names are written unchecked.
fn forge(world: &World, team: &str, entries: &[(&str, Option<&str>)]) {
    let label = json!({"format": 1, "team": team, "made": "2027-01-01T00:00:00Z", "secrets_left_out": []})
        .to_string();
    let mut tar = tar::Builder::new(Vec::new());
    for (name, target) in [("th-backup.json", None), ("t/configs/personas.yaml", None)].iter().chain(entries)
    {
        let (mut header, content) = (tar::Header::new_gnu(), if target.is_some() { "" } else { &label });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        if let Some(target) = target {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    let mut file = flate2::write::GzEncoder::new(
        std::fs::File::create(world.path("bin/bad")).unwrap(),
        Default::default(),
    );
    file.write_all(&tar.into_inner().unwrap()).unwrap();
}

#[test]
fn a_bad_backup_writes_nothing_anywhere() {
    let world = World::with_agent("");
    world.sh("th-journal new x; th-init backup $W/bin/good").ok();
    let before = contents(&world, "tigers shop tmp home");
    let restore = || world.sh("cd $W/tmp; th-init restore ../bin/bad");
    let shop = world.path("shop").display().to_string();
    for entries in [
        &[("t/../../../../shop/answer", None)][..],
        &[(&*format!("{shop}/answer"), None)],
        &[("t/out", Some(&*shop)), ("t/out/answer", None)],
        &[("t/.th", Some(&*shop))],
        &[("other/file", None)],
    ] {
        forge(&world, "t", entries);
        restore().fails(2, "does not belong in the team's folder");
    }
    forge(&world, "../shop/t", &[]);
    restore().fails(2, "cannot be a team's name");
    for damage in ["head -c -4 good", "head -c 2000 good", "echo hello", "tar cz good"] {
        world.sh(&format!("cd $W/bin; {damage} > bad")).ok();
        restore().fails(2, "use a whole file that `th-init backup` wrote");
    }
    world.sh("cd $W; th-init restore bin/good").fails(2, "exists already");
    assert_eq!(contents(&world, "tigers shop tmp home"), before);
}

#[test]
fn folders_may_be_nested_deeper_than_files_may_be_open() {
    let world = World::with_agent("");
    let deep = format!("knowledge/{}page.md", "d/".repeat(300));
    world.write(&format!("tigers/{deep}"), "The heron is blue");
    world.sh("ulimit -n 128; th-mem-ingest && th-init backup $W/b.tar.gz && th-init restore $W/b.tar.gz $W/copy").ok();
    assert_eq!(world.read(&format!("copy/{deep}")), "The heron is blue");
    assert_has!(world.sh("th-mem-search heron").ok().one("hit")["text"], "The heron is blue");
}

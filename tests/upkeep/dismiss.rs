//! `th-init dismiss`.

use serde_json::json;
use th_testkit::{Signal, World, assert_has, pick};

use crate::{contents, record_systemctl};

fn with_scout() -> World {
    let world = World::with_agent("echo 42 > answer; echo 'TH: done'");
    world.sh("th-init --persona scout --command true --access full --yes; echo Herons > memories/scout/notes.md").ok();
    world
}

#[test]
fn on_a_terminal_it_previews_offers_a_backup_and_wants_the_name() {
    let world = with_scout();
    world.sh("printf '    # Mine\\n\\n# The last\\n  - name: third\\n' >> configs/personas.yaml").ok();
    let task = world.new_task("Look around --persona scout");
    let before = contents(&world, "tigers");
    assert_has!(world.on_terminal("th-init dismiss --persona scout --dry-run", ""), "memories/scout");
    assert_has!(world.on_terminal("! th-init dismiss --persona scout", "y\nscuot\n"), "nothing was removed");
    assert_eq!(contents(&world, "tigers"), before);

    let screen = world.on_terminal("NO_COLOR=1 th-init dismiss --persona SCOUT", "\nscout\n");
    let order = [
        &*format!("blocks  the task {task}"),
        "Back the team up first?",
        "Type scout",
        "Backed up",
        "Dismissed",
    ];
    assert!(order.map(|part| screen.find(part).expect(part)).is_sorted(), "{screen}");
    assert_eq!(world.sh("ls memories personas | xargs").ok().stdout, "memories: chief personas: chief\n");
    let roster = world.read("tigers/configs/personas.yaml");
    assert!(roster.ends_with("\n\n# The last\n  - name: third\n") && !roster.contains("Mine"), "{roster}");
    assert_has!(world.task(&task)["reason"], "scout was dismissed");
    world
        .sh(&format!(
            "th-journal amend {task} --persona chief && th-journal retry {task} && th-run drive --until-idle"
        ))
        .ok();
    world.sh("th-init restore ~/.local/state/th/backups/* $W/again").ok();
    assert_eq!(world.read("again/memories/scout/notes.md"), "Herons\n");
}

#[test]
fn it_refuses_the_last_the_default_and_the_busy() {
    let world = World::with_agent("");
    world.sh("th-init dismiss --persona chief --confirm chief").fails(1, "last persona");
    let world = with_scout();
    world.sh("th-init dismiss --persona chief --confirm chief").fails(1, "default persona");
    world.sh("th-init dismiss --persona scot").fails(2, "did you mean `scout`?");
    assert_has!(world.sh("th-init dismiss --persona scout").exits(2).stderr, "pass --confirm 'scout'");
    assert_has!(
        world.sh("th-init dismiss --confirm tigers --backup configs/b").exits(2).stderr,
        "would be removed"
    );

    let reviewed = world.new_task("x --persona scout --workflow build-review");
    world.sh("th-init dismiss --persona scout --confirm scout").fails(1, "has a part in the workflow");
    world.sh(&format!("th-journal cancel {reviewed}")).ok();
    let task = world.new_task("x --persona scout");
    world.sh("th-journal claim").ok();
    world.sh("th-init dismiss --persona scout --confirm scout").fails(1, "scout is working on");
    world.sh("th-init dismiss --confirm tigers").fails(1, "scout is working on");
    world.sh(&format!("th-journal cancel {task}; th-journal new y")).ok();
    let mut drive = world.start("exec th-run drive");
    drive.next("task");
    world.sh("th-init dismiss --confirm tigers").fails(1, "th-run is running");
    drive.end(Signal::SIGTERM);
    assert!(world.path("tigers/personas/scout").exists());
}

#[test]
fn a_team_goes_with_its_units_and_leaves_its_work() {
    let world = with_scout();
    record_systemctl(&world);
    world.sh("sed -i '/^project/d' configs/team.yaml; th-init --yes; echo Mine > todo.txt").ok();
    let task = world.new_task("x");
    world.sh("th-run drive --until-idle; cp -r $W/tigers $W/tigers-2; th-init units --install; th-init units --install --team $W/tigers-2").ok();
    world.sh("cd ~/.config/systemd/user; mkdir default.target.wants; ln -s ../th-tigers-drive.service default.target.wants").ok();

    let ran = world.sh("th-journal new y > /dev/null; th-init dismiss --confirm tigers").ok();
    assert_eq!(ran.all("dismissal")[0]["open_tasks"], 1);
    assert_eq!(ran.types(), "dismissal backup dismissal");
    assert_has!(world.sh("tar tzf ~/.local/state/th/backups/*").ok().stdout, "configs/.env");
    assert_has!(ran.all("dismissal")[0]["keeps"], format!("with the unmerged branches th/{task}"));
    assert_eq!(
        world.sh(&format!("ls -A; git -C work show th/{task}:answer")).ok().stdout,
        "todo.txt\nwork\n42\n"
    );
    let units = world.sh("find ~/.config/systemd/user -name 'th-*' -printf '%f\\n'").ok().stdout;
    assert!(
        units.contains("th-tigers-2-drive") && units.lines().all(|unit| unit.starts_with("th-tigers-2-")),
        "{units}"
    );
    let asked = world.read("systemctl.log");
    assert!(
        asked.contains("--user stop th-tigers-drive.service") && asked.ends_with("--user daemon-reload\n"),
        "{asked}"
    );
}

#[test]
fn an_unused_team_leaves_nothing_and_no_link_is_followed() {
    let world = World::bare();
    world.sh("th-init --team tigers --yes; th-init --team tigers --persona scout --yes").ok();
    world.sh("mv memories $W/bin; ln -s $W/bin/memories; rm -r personas/scout; ln -s $W/shop personas/scout; ln -s $W/shop knowledge/shop").ok();
    let before = contents(&world, "bin shop");
    let dismissal = world
        .sh("th-init dismiss --persona scout --confirm scout --no-backup")
        .ok()
        .all("dismissal")
        .remove(1);
    assert_eq!(pick(&dismissal, "done removes"), json!([true, [world.path("tigers/personas/scout")]]));
    world.on_terminal("th-init dismiss", "n\ntigers\n");
    assert_eq!(contents(&world, "bin shop"), before);
    assert!(!world.path("tigers").exists() && !world.path("home/.local/state/th/backups").exists());
}

#[test]
fn a_team_that_shares_its_projects_folder_takes_only_its_own() {
    let world = World::bare();
    world.commit(&[
        ("AGENTS.md", "Ours"),
        ("configs/nginx.conf", ""),
        ("workflow/main.c", ""),
        (".claude/skills/a/SKILL.md", ""),
    ]);
    world.sh("cd shop; th-init --team . --project . --yes && th-journal new x && th-init dismiss --confirm shop").ok();
    assert_eq!(
        world.git("status --short --untracked-files=all"),
        "?? .claude/settings.json\n?? .gitignore\n?? CLAUDE.md"
    );
}

//! th-init.

use serde_json::json;
use th_testkit::{World, assert_has, has_namespaces, pick};

#[test]
fn a_new_team_has_the_whole_layout_and_says_what_to_run() {
    let world = World::bare();
    let made =
        world.sh("th-init --team tigers --goal 'Ship the shop' --traits Terse. --yes").ok().one("team");
    assert_eq!(made["next"][0], "cd tigers");
    assert_eq!(made["next"][2], "th-run drive --until-idle");
    let listing =
        world.sh("find . -path ./work/.git -prune -o -path './.claude/skills/*' -o -print | LC_ALL=C sort | cut -c3- | xargs").ok().stdout;
    assert_eq!(
        listing,
        ".agents .agents/skills .claude .claude/settings.json .claude/skills .gitignore AGENTS.md CLAUDE.md charter \
         charter/goal.md configs configs/.env configs/personas.yaml configs/team.yaml knowledge memories memories/chief \
         personas personas/chief personas/chief/prompt.md work workflow\n"
    );
    assert_eq!(
        world.sh("th-journal status > /dev/null; stat -c %a configs/.env .th").ok().stdout,
        "600\n700\n"
    );
    assert_eq!(world.sh("git -C work log --format=%s").ok().stdout, "Start the project\n");
    assert_has!(world.read("tigers/charter/goal.md"), "Ship the shop");
    assert_has!(world.read("tigers/personas/chief/prompt.md"), "Terse.");
}

#[test]
fn the_defaults_shown_in_the_settings_are_the_real_ones() {
    let world = World::bare();
    world.sh("th-init --team tigers --no-slack --no-memory --yes").ok();
    assert!(!world.path("tigers/memories").exists());
    let defaults = world.drive().ok().stderr;
    world.sh("sed -i '/The defaults/d; s/^# //' configs/team.yaml").ok();
    assert_eq!(world.drive().ok().stderr, defaults);
}

#[test]
fn adding_a_persona_keeps_every_edit() {
    let world = World::bare();
    world.sh("th-init --team tigers --yes").ok();
    let roster = "# Mine\r\npersonas:\r\n- name: chief # the boss\r\n  # model: x\r\n\r\n# Last\r\ndefault_persona: chief";
    world.write("tigers/configs/personas.yaml", roster);
    world.write("tigers/AGENTS.md", "edited");
    world.write("tigers/personas/no/prompt.md", "written ahead");

    let made = world
        .sh("th-init --persona no --vendor chatgpt --model 'a: b' --billing api --project ../shop --yes")
        .ok()
        .one("team");
    assert_eq!(pick(&made, "written project"), json!([["configs/personas.yaml"], world.path("shop")]));
    let entry = format!(
        "- name: \"no\"\r\n  vendor: codex\r\n  model: \"a: b\"\r\n  billing: api\r\n  project: {}\r\n",
        world.path("shop").display()
    );
    assert_eq!(
        world.read("tigers/configs/personas.yaml"),
        roster.replace("\r\n\r\n", &format!("\r\n{entry}\r\n"))
    );
    assert_eq!(
        (world.read("tigers/AGENTS.md"), world.read("tigers/personas/no/prompt.md")),
        ("edited".into(), "written ahead".into())
    );

    assert_eq!(world.sh("th-init --persona no --vendor codex --yes").ok().one("team")["written"], json!([]));
    world.sh("th-init --persona no --vendor claude --yes").fails(1, "with other settings");
    world.write("tigers/configs/personas.yaml", "personas: [{name: chief}]\n");
    world.sh("th-init --persona scout --yes").fails(2, "add this to its personas by hand: {name: scout}");
}

#[test]
fn names_hold_spaces_and_any_script() {
    let world = World::bare();
    world.sh("th-init --team '虎 队' --persona 'Chuan Ying' --yes; cd '虎 队'; th-init --persona Ёжик --yes; th-init --persona 007 --yes").ok();
    let ran = world
        .sh("cd '虎 队'; th-journal new a; th-journal new b --persona ёжик; th-journal new c --persona 007")
        .ok();
    assert_eq!(ran.column("task", "persona"), json!(["Chuan Ying", "Ёжик", "007"]));
    assert!(world.path("虎 队/personas/Chuan Ying/prompt.md").exists());
}

#[test]
fn an_accent_names_the_same_persona_however_it_is_encoded() {
    let (whole, apart) = ("Zo\u{eb}", "Zoe\u{308}");
    for (written, typed) in [(whole, apart), (apart, whole)] {
        let world = World::bare();
        world.sh(&format!("th-init --team tigers --persona {written} --yes")).ok();
        assert_eq!(
            world.sh(&format!("th-journal new a --persona {typed}")).ok().one("task")["persona"],
            written
        );
    }
}

#[test]
fn bad_input_makes_nothing() {
    let world = World::bare();
    for (args, cause) in [
        ("--team t --persona ../../x", "cannot be a name"),
        ("--team t --persona 'two  spaces'", "cannot be a name"),
        ("--team ../out", "cannot be a name"),
        ("--team a/../../out", "cannot be a name"),
        ("--team t --vendor gemini", "unknown vendor"),
        ("--team t --vendor command", "go together"),
        ("--team t --billing free", "login, api"),
        ("--team t --project nowhere", "is not a folder"),
        ("--team t --project ../shop/answer", "is not a folder"),
    ] {
        world.sh(&format!("cd bin; th-init {args} --yes")).fails(2, cause);
    }
    world
        .sh("cd bin; init=$(command -v th-init); PATH=/nowhere $init --team t --yes")
        .fails(2, "git is not on the PATH");
    assert_eq!(world.sh("find bin; ls").ok().stdout, "bin\nbin\nhome\nshop\ntmp\n");
}

#[test]
fn a_full_disk_leaves_no_half_team() {
    if has_namespaces() {
        let script = "mount -t tmpfs -o size=12k none bin; th-init --team bin/t --project shop --yes; status=$?; ls -A bin; exit $status";
        World::bare().sh(&format!("unshare -Urm sh -c '{script}'")).fails(2, "free some disk space");
    }
}

#[test]
fn on_a_terminal_it_asks_until_the_answers_are_sound() {
    let world = World::bare();
    let answers = "tigers\n../bad\nscout\ncodex\n\napi\nCareful.\nShip it\nshop\n";
    let screen = world.on_terminal("th-init", answers);
    assert_has!(screen, "Team name [team]: ");
    assert_has!(screen, "`../bad` cannot be a name");
    assert_has!(screen, "Next:");
    assert!(screen.contains("\x1b[32m"), "a terminal gets colour: {screen:?}");
    assert!(
        world
            .read("tigers/configs/personas.yaml")
            .ends_with("  - name: scout\n    vendor: codex\n    billing: api\n")
    );
    assert_eq!(world.on_terminal("NO_COLOR=1 th-journal list", ""), "No open tasks.\r\n");
}

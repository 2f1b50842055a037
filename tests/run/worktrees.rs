//! What goes into a worktree, and what must come out of it.

use serde_json::json;
use th_testkit::{World, assert_has, pick};

use crate::{CHECKED, SOLVES, WAITS};

#[test]
fn odd_files_are_all_committed() {
    let world = World::with_agent(
        r#"rm answer; mkdir answer; echo 42 > answer/inner; touch -- '*' -rf ':(glob)x' "$(printf 'a\nb\377')" .profile
           rm -r dir; echo file > dir; ln -s /etc/passwd link; echo 'TH: done'"#,
    );
    world.commit(&[("dir/old", "")]);
    let id = world.new_task("x");
    world.drive().ok();
    assert_eq!(
        world.git(&format!("ls-tree -r --name-only th/{id}")),
        "*\n-rf\n.profile\n:(glob)x\n\"a\\nb\\377\"\nanswer/inner\ndir\nlink"
    );
}

#[test]
fn an_untracked_file_an_edit_and_a_detached_commit_are_all_saved() {
    for start in ["HEAD", "HEAD~"] {
        let world = World::with_agent(&format!(
            "if [ ! -e first ]; then touch first; exit; fi
             git switch -q --detach {start}; touch first detached; git add .; git commit -qm Detached
             echo 42 > answer; touch untracked; echo 'TH: done'"
        ));
        world.personas(&["name: chief, $AGENT, access: full"]);
        let (id, base) = (world.new_task(CHECKED), world.git("rev-parse HEAD"));
        world.drive().ok();
        assert_eq!(
            world.git(&format!("diff --name-only main th/{id}")),
            "answer\ndetached\nfirst\nuntracked"
        );
        assert_has!(world.git(&format!("log --format=%s th/{id}")), "Detached");
        assert_eq!(world.git(&format!("merge-base main th/{id}")), base);
        assert!(!world.worktree(&id).exists());
    }
}

#[test]
fn a_nested_repositorys_files_are_committed_and_its_history_is_kept() {
    let world = World::with_agent(
        "git init -q lib; echo code > lib/code; git -C lib config core.fsmonitor 'touch $W/ran'; echo 'TH: done'",
    );
    let id = world.new_task("x");
    assert_has!(world.drive().ok().stderr, "is kept in");
    assert_eq!(world.on_branch(&id, "lib/code"), "code");
    assert!(
        world.worktree(&id).with_file_name("set-aside/lib/git-1/config").exists()
            && !world.path("ran").exists()
    );
}

#[test]
fn a_fresh_worktree_gets_its_submodules_its_copies_and_its_setup_once() {
    let world =
        World::with_agent("cat vendor/lib/code .env.test fixtures/a built/log > seen; echo 'TH: done'");
    world.write("lib/code", "library\n");
    world.sh("cd $W/lib; git init -q; git add .; git commit -qm Lib").ok();
    world.git("-c protocol.file.allow=always submodule -q add ../lib vendor/lib");
    let policy =
        "setup: mkdir -p built; echo setup >> built/log; touch lockfile\ncopy: [.env.test, fixtures, absent]";
    world.commit(&[("th-gate.yaml", policy), (".gitignore", "fixtures\n")]);
    world.write("shop/.env.test", "copied\n");
    world.write("shop/fixtures/a", "fixture\n");
    let config = world.read("shop/.git/config");

    let id = world.new_task("x --iters 2");
    world.sh("mv $W/lib $W/unreachable; th-run drive --until-idle").ok();
    assert_eq!(world.on_branch(&id, "seen"), "library\ncopied\nfixture\nsetup");
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "seen");
    assert_eq!(world.read("shop/.git/config"), config);
    assert!(!world.worktree(&id).exists());
    assert_has!(world.sh(&format!("th-journal show {id}")).stdout, "absent was not copied");

    world.agent("echo edited > vendor/lib/code; echo 'TH: done'");
    let id = world.new_task("x --iters 1");
    assert_eq!(world.drive().exits(1).one("blocker")["code"], "submodule-edited");
    world.sh(&format!("th-journal cancel {id}")).ok();
    assert_has!(world.drive().ok().stderr, "is kept in");
}

#[test]
fn a_failed_setup_blocks_before_any_turn_and_runs_again_on_retry() {
    let world = World::with_agent(SOLVES);
    world.commit(&[("th-gate.yaml", "setup: cat $W/needed")]);
    let id = world.new_task(CHECKED);
    let task = world.drive().exits(1).one("task");
    assert_eq!(pick(&task, "state turns"), json!(["blocked", 0]));
    assert_has!(task["reason"], "needed: No such file");
    world.sh(&format!("touch $W/needed; th-journal retry {id}; th-run drive --until-idle")).ok();
}

#[test]
fn a_task_starts_from_the_work_of_those_that_it_comes_after() {
    let world = World::with_agent(
        "if has 'conflicts with'; then echo both > shared; elif has LAST; then echo unaware; else echo $TH_TASK | tee shared > $TH_TASK; fi; echo 'TH: done'",
    );
    let (a, b) = (world.new_task("a"), world.new_task("b"));
    let last = world.new_task(&format!("LAST --after {a} --after {b} --check 'test -f {a} -a -f {b}'"));
    world.drive().ok();
    assert_eq!((world.on_branch(&last, "shared"), &world.task(&last)["turns"]), ("both".into(), &json!(1)));
    world.git(&format!(
        "merge-base --is-ancestor th/{a} th/{last} && git merge-base --is-ancestor th/{b} th/{last}"
    ));
}

#[test]
fn a_cancelled_tasks_worktree_is_saved_and_then_removed() {
    let world = World::with_agent("echo 'TH: ask Well?'");
    let id = world.new_task("x");
    world.drive().exits(1);
    std::fs::write(world.worktree(&id).join("by-hand"), "kept").unwrap();
    world.sh(&format!("th-journal cancel {id}; th-run drive --until-idle")).ok();
    assert_eq!((world.on_branch(&id, "by-hand"), world.worktree(&id).exists()), ("kept".into(), false));
}

#[test]
fn a_team_with_its_own_project_can_move_in_the_middle_of_a_task() {
    let world = World::with_agent(
        "if has ANSWER; then git status --short && cat draft > final && echo 'TH: done'; else echo 42 > draft; echo 'TH: ask Well?'; fi",
    );
    world.sh("mv $W/shop work; echo > configs/team.yaml").ok();
    let id = world.new_task("x --check 'grep 42 final'");
    world.drive().exits(1);
    world
        .sh(&format!(
            "mv $W/tigers $W/moved; cd $W/moved; th-journal answer {id} ANSWER; th-run drive --until-idle"
        ))
        .ok();
    assert_eq!(world.sh(&format!("git -C moved/work show th/{id}:final")).ok().stdout, "42\n");
}

#[test]
fn a_project_may_be_a_folder_of_a_larger_repository() {
    let world = World::with_agent(SOLVES);
    world.commit(&[("api/th-gate.yaml", "checks: [{run: grep -qx 42 answer}]")]);
    let id = world.new_task("x --project $W/shop/api");
    assert_eq!(world.drive().ok().one("task")["verified"], true);
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "api/answer");
}

#[test]
fn a_project_with_no_commit_or_no_folder_blocks_with_the_fix() {
    let world = World::with_agent(SOLVES);
    world.sh("git init -q $W/empty; mkdir $W/gone; th-journal new a --project $W/empty; th-journal new b --project $W/gone; rmdir $W/gone").ok();
    let reasons = world.sh("th-run drive --until-idle --jobs 1").exits(1).column("task", "reason");
    assert_has!(reasons[0], "has no commit to start from");
    assert_has!(reasons[1], "restore that folder");
}

#[test]
fn a_project_outside_git_runs_in_place_one_task_at_a_time() {
    let world = World::with_agent(&format!(
        "has ELSEWHERE || {{ mkdir busy || exit 1; {WAITS}; echo $TH_TASK >> log; rmdir busy; }}; echo 'TH: done'"
    ));
    if !th_testkit::has_namespaces() {
        world.personas(&["name: chief, $AGENT, access: full"]);
    }
    world.sh("mkdir $W/plain; for n in 1 2 3; do th-journal new x --project $W/plain --check 'test -s log'; done").ok();
    world.new_task("ELSEWHERE");
    let mut drive = world.start("th-run drive --until-idle");
    assert_eq!(drive.next("task")["title"], "ELSEWHERE", "waiting for the folder holds up no other project");
    let rival = world.start("th-run drive --until-idle");
    world.write("go", "");
    assert_eq!(
        (drive.finish().ok().all("turn.failed"), rival.finish().ok().all("turn.failed")),
        (vec![], vec![])
    );
    assert_eq!(world.read("plain/log").lines().count(), 3);
}

#[test]
fn new_files_beside_provided_ones_are_work_and_what_setup_edits_is_not() {
    let world = World::with_agent("has ADD && echo new | tee config/new > gen/new; echo 'TH: done'");
    let policy =
        "setup: mkdir -p gen; echo x > gen/stamp; echo v2 > lock\ncopy: [config]\nchecks: [{run: 'true'}]";
    world.commit(&[("th-gate.yaml", policy), ("config/tracked", ""), ("lock", "v1")]);
    world.write("shop/config/local", "mine");
    world.new_task("nothing");
    assert_eq!(world.drive().ok().one("task")["verified"], false);
    let id = world.new_task("ADD");
    world.drive().ok();
    assert_eq!(world.git(&format!("diff --name-only main th/{id}")), "config/new\ngen/new");
}

#[test]
fn checks_do_not_see_ignored_work_and_it_is_not_lost() {
    let world = World::with_agent(
        "if has 'git ignores, such as lib'; then cp lib/code code; else mkdir lib target; echo 42 > lib/code; touch target/CACHEDIR.TAG; fi; echo 'TH: done'",
    );
    world.commit(&[(".gitignore", "lib/\ntarget/")]);
    let id = world.new_task("x --check 'test -d target && { test -f lib/code || test -f code; }'");
    let ran = world.drive().ok();
    assert_eq!(pick(&ran.one("task"), "verified turns"), json!([true, 2]));
    assert_has!(ran.stderr, "left files that git ignores, such as lib");
    assert_eq!(
        world.sh(&format!("cd ~/.local/state/th/left-out/{id}; find . -type f")).stdout,
        "./lib/code\n"
    );
}

#[test]
fn removing_a_submodule_reaches_the_branch() {
    let world = World::with_agent("rm -rf s .gitmodules; echo 'TH: done'");
    world.git("clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib s && git commit -qm Add");
    let id = world.new_task("x --check '! test -e s'");
    world.drive().ok();
    assert_eq!(world.git(&format!("ls-tree --name-only th/{id}")), "answer");
}

#[test]
fn edits_made_after_an_interrupted_gate_are_kept() {
    let world = World::with_agent("echo 'TH: blocked Help'");
    let id = world.new_task(&format!("x --check '{WAITS}'"));
    world.drive().exits(1);
    let claim = world.sh(&format!("th-journal retry {id} > /dev/null; th-journal claim")).ok().one("task");
    assert_eq!(claim["worktree"], json!(world.worktree(&id)));
    let done = format!("exec th-journal done {id} --lease {}", claim["lease"]);
    let first = world.start(&done);
    crate::until_waiting(&world, &id);
    first.end(th_testkit::Signal::SIGINT);
    std::fs::write(world.worktree(&id).join("mine"), "kept").unwrap();
    world.sh(&format!("touch $W/go; {done}")).ok();
    assert_eq!(world.on_branch(&id, "mine"), "kept");
}

#[test]
fn a_reader_is_not_asked_to_resolve_a_conflict() {
    if th_testkit::can_confine() {
        let world = World::with_agent("echo $TH_TASK > answer; echo 'TH: done'");
        world.personas(&["name: chief, $AGENT", "name: reader, $AGENT, access: read"]);
        let review = world.new_task(&format!(
            "x --persona reader --after {} --after {}",
            world.new_task("a"),
            world.new_task("b")
        ));
        world.drive().exits(1);
        assert_eq!(pick(&world.task(&review), "state turns"), json!(["blocked", 0]));
    }
}

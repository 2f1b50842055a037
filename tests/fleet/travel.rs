//! What two hosts share: work through the remote, the budget, pauses, schedules and notices.

use serde_json::json;
use th_testkit::{Signal, assert_has, pick, wait_until};

use crate::{host, on_remote, server, team};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_task_goes_on_wherever_its_persona_can_run() {
    let (_server, url) = server();
    let world = team(
        &url,
        "echo $HOST >> visits; if has 'step: review'; then grep -qx a visits || exit 9; fi; echo 'TH: done'",
        "land: merge",
    );
    world.personas(&["name: chief, $AGENT", "name: scout, $AGENT"]);
    let [a, b] = ["a", "b"].map(|name| host(&world, name));
    world.sh("sed -i '/scout/s/\\[sh,/[no-such-cli,/' $W/a/tigers/configs/personas.yaml; sed -i '/chief/s/\\[sh,/[no-such-cli,/' $W/b/tigers/configs/personas.yaml").ok();
    let id = world.new_task("x --check 'test -f visits' --workflow build-review");
    let drive = |host: &str| world.sh(&format!("{host} th-run drive --until-idle")).ok();

    assert_has!(drive(&b).stderr, "leaving tasks to other workers");
    assert_eq!(pick(&drive(&a).one("task"), "state step"), json!(["pending", "review"]));
    assert_eq!(on_remote(&world, &format!("rev-parse th/{id}")), world.task(&id)["commit"]);
    assert_eq!(drive(&b).one("turn.started")["persona"], "scout");
    assert_eq!(drive(&a).one("task")["verified"], true);
    assert_eq!(
        (on_remote(&world, "show main:visits"), on_remote(&world, "for-each-ref refs/th")),
        ("a".into(), "".into())
    );

    // B's clone has never been pulled.
    world.new_task("y --persona scout --check 'grep -qx a visits'");
    assert_eq!(drive(&b).one("task")["verified"], true);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_stalls_past_its_lease_can_neither_overwrite_nor_land() {
    // The first push to stall is that of the turn's work, and the second that of the landing.
    for (stalls_at, successor_is_done) in
        [("+*:refs/heads/th/*", false), ("*:refs/heads/main", false), ("*:refs/heads/main", true)]
    {
        let (_server, url) = server();
        let script = "echo $HOST > by; if [ $HOST = b ]; then touch waiting; until [ -e $W/go-b ]; do sleep 0.01; done; fi; echo 'TH: done'";
        let world = team(&url, script, "land: merge");
        let [a, b] = ["a", "b"].map(|name| host(&world, name));
        let git = world.sh("command -v git").ok().stdout;
        world.write(
            "slow/git",
            &format!(
                "#!/bin/sh\nfor last; do :; done\ncase $last in {stalls_at}) if ls $HOME/.local/state/th/tasks/*/shop/by > /dev/null 2>&1; then\n\
                 touch $W/stalled; until [ -e $W/go-a ]; do sleep 0.01; done; fi ;; esac\nexec {} \"$@\"\n",
                git.trim()
            ),
        );
        let id = world.new_task("x --check 'test -f by'");
        let stale = world.start(&format!("{a} th-journal claim | PATH=$W/slow:$PATH th-run"));
        wait_until("a has stalled", || world.path("stalled").exists());
        world.expire_leases();
        world.sh(&format!("th-journal amend {id} Once more")).ok();
        let mut successor = Some(world.start(&format!("{b} exec th-run drive --until-idle")));
        wait_until("b is at work", || {
            world.path(&format!("b/.local/state/th/tasks/{id}/shop/waiting")).exists()
        });
        let mut finish_b = || {
            world.write("go-b", "");
            successor.take().map(|drive| drive.finish().ok())
        };
        successor_is_done.then(&mut finish_b);
        let before = on_remote(&world, "for-each-ref");
        world.write("go-a", "");
        stale.finish();
        assert_eq!(on_remote(&world, "for-each-ref"), before);
        finish_b();
        assert_eq!(
            (on_remote(&world, "show main:by"), &world.task(&id)["verified"]),
            ("b".into(), &json!(true))
        );

        // What A made is still there, if B did not build on it.
        world.sh(&format!("{a} th-run drive --until-idle")).ok();
        let kept = world.sh("git -C $W/a/shop for-each-ref --format='%(refname)' 'refs/heads/th/*-kept-*' | xargs -r -I% git -C $W/a/shop show %:by").ok();
        assert_eq!(kept.stdout, if stalls_at.starts_with('+') { "a\n" } else { "" });
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_turn_is_not_recorded_until_it_is_pushed() {
    let (_server, url) = server();
    let world = team(
        &url,
        "echo 42 > answer; [ -e $W/mended ] || { touch waiting; until [ -e $W/go ]; do sleep 0.01; done; }; echo 'TH: done'",
        "",
    );
    let id = world.new_task("x --check 'grep -qx 42 answer'");
    let drive = world.start("exec th-run drive --until-idle");
    wait_until("the agent waits", || world.worktree(&id).join("waiting").exists());
    world.sh("mv $W/remote.git $W/away; touch $W/go").ok();
    assert_has!(drive.finish().exits(2).stderr, "check the network");
    assert_eq!(pick(&world.task(&id), "state commit result"), json!(["pending", null, null]));
    world.sh("mv $W/away $W/remote.git; touch $W/mended").ok();
    assert_eq!(world.drive().ok().one("task")["commit"], on_remote(&world, &format!("rev-parse th/{id}")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn hosts_share_the_budget_the_pauses_and_the_schedules_and_tell_once() {
    th_testkit::clear_of_midnight();
    let (_server, url) = server();
    let world = team(
        &url,
        "echo 'TH: done'",
        "limits: {day_usd: 5}\nnotify: {command: 'cat >> $W/told; echo >> $W/told'}",
    );
    let hosts = [host(&world, "a"), host(&world, "b") + " export TZ=Pacific/Kiritimati;"];
    let mut drives = hosts.clone().map(|host| world.start(&format!("{host} exec th-run drive")));
    let workers = || world.sh("th-journal status").ok().one("status")["workers"].as_array().unwrap().clone();
    wait_until("both have signed on", || workers().len() == 2);
    assert_eq!(pick(&workers()[0], "jobs personas lost"), json!([2, ["chief"], false]));

    world.sql(r#"INSERT INTO facts VALUES ('day', current_date::text, '{"usd": 5}')"#);
    let next = world.sh("th-journal schedule add 9:00 Nightly").ok().one("schedule")["next"].clone();
    world.sql(&format!("UPDATE facts SET value = replace(value, '{next}', '\"2020-01-01T00:00:00Z\"')"));
    for (host, drive) in hosts.iter().zip(&mut drives) {
        world.write("pause", &drive.next("pause").to_string());
        world.sh(&format!("{host} th-notify < $W/pause")).ok();
    }
    assert_eq!(world.read("told").matches("is paused").count(), 1);
    assert_eq!(pick(&world.sh("th-journal list").ok().one("task"), "title turns"), json!(["Nightly", 0]));

    let pause = json!({"pause": {"type": "pause", "account": "command:login", "cause": "limit", "message": "", "until": "2100-01-01T00:00:00Z"}, "strikes": 0});
    world.sql(&format!(
        "INSERT INTO facts VALUES ('pause', 'command:login', '{pause}'); DELETE FROM facts WHERE kind = 'day'"
    ));
    assert_has!(world.sh(&format!("{} th-run drive --until-idle", hosts[1])).exits(1).stderr, "until 2100");
    world.sh("th-journal resume; th-journal list --all | th-journal watch -").ok();
    drives.into_iter().for_each(|drive| drop(drive.end(Signal::SIGTERM).ok()));
    assert_eq!(workers().len(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_stalls_before_there_is_a_fence_cannot_overwrite_a_finished_task() {
    let (_server, url) = server();
    let world = team(&url, "echo $HOST > by; echo 'TH: done'", "");
    let [a, b] = ["a", "b"].map(|name| host(&world, name));
    let git = world.sh("command -v git").ok().stdout;
    let stall = "touch $W/stalled; until [ -e $W/go ]; do sleep 0.01; done";
    world.write(
        "slow/git",
        &format!("#!/bin/sh\ncase $* in *--atomic*) {stall} ;; esac\nexec {} \"$@\"\n", git.trim()),
    );
    let id = world.new_task("x");
    let stale = world.start(&format!("{a} th-journal claim | PATH=$W/slow:$PATH th-run"));
    wait_until("a has stalled", || world.path("stalled").exists());
    world.expire_leases();
    world.sh(&format!("{b} th-run drive --until-idle")).ok();
    let before = on_remote(&world, "for-each-ref");
    world.write("go", "");
    stale.finish();
    assert_eq!(on_remote(&world, "for-each-ref"), before);
    assert_eq!(on_remote(&world, &format!("show th/{id}:by")), "b");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn half_a_fetch_is_completed_and_a_remote_without_atomic_pushes_is_named() {
    let (_server, url) = server();
    let world = team(&url, "echo 'TH: done'", "");
    let a = host(&world, "a");
    world.commit(&[("answer", "42\n")]);
    world.git(
        "push -q origin main && git cat-file commit main | git -C $W/a/shop hash-object -t commit -w --stdin",
    );
    world.new_task("x --check 'grep -qx 42 answer'");
    assert_eq!(world.sh(&format!("{a} th-run drive --until-idle")).ok().one("task")["verified"], true);

    on_remote(&world, "config receive.advertiseAtomic false");
    world.new_task("y");
    assert_has!(world.drive().exits(1).one("task")["reason"], "does not support --atomic");
}

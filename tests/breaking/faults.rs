//! Every verb that writes, killed or out of disk at random points.
//!
//! A verb is judged against a run of itself that nothing disturbed. `$TH_FUZZ=100` tries nearly every point.

use serde_json::Value;
use th_testkit::faults::{Fault, can_inject};
use th_testkit::fuzz::{self, Rng};
use th_testkit::{Ran, World, has_namespaces, history};

/// The fields that are the same in each run, unlike ids and times.
const TELLING: &[&str] = &["type", "title", "state", "kind", "text", "verified", "cron", "step", "name"];

/// Runs a line on a disk of its own that has `$1` KiB left, and brings the result back.
const ON_A_SMALL_DISK: &str = r#"set -e
here=$PWD; mount -t tmpfs -o size=32m none $W/.disk; mkdir $W/.disk/w $W/.disk/real; cp -a $W/* $W/.disk/w
head -c $(($1 * 1024)) /dev/zero > $W/.disk/spare
cat /dev/zero > $W/.disk/filler 2> /dev/null || rm $W/.disk/spare
unshare -m sh -c 'mount --bind $W/.disk/w $W && cd "$1" && eval "exec $2"' - "$here" "$2" && status=0 || status=$?
rm -rf ${W:?}/*; cp -a $W/.disk/w/. $W; exit $status"#;

pub struct Trial<'a> {
    pub world: &'a World,
    /// Prints all that the verbs could lose, and nothing that the clock changes. It must work whatever happened.
    pub look: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// All of it or none.
    AtOnce,
    /// In steps, and running it again finishes them. It has acknowledged them only by its exit status.
    InSteps,
}

impl Trial<'_> {
    /// Leaves the world as `line` does when nothing disturbs it.
    pub fn of(&self, writes: Writes, line: &str) {
        let world = self.world;
        world.sh("cd $W; rm -rf .kept; mkdir -p .kept .disk; cp -a * .kept").ok();
        let before = self.view(line);
        let (whole, calls) = world.with_fault(line, Fault::None);
        let (status, after) = (whole.status, self.view(line));
        assert!(matches!(status, Some(0 | 1)) && before != after, "{line} did nothing: {}", whole.stderr);

        let judge = |ran: Ran| {
            let story = format!("{}: {:?}\n{}{}", ran.line, ran.status, ran.stdout, ran.stderr);
            assert!(!story.contains("panicked"), "{story}");
            let now = self.view(&story);
            let has_spoken = ran.stdout.ends_with('\n') && !ran.stdout.contains("\"error\"");
            if ran.status == Some(0) || (writes == Writes::AtOnce && has_spoken) {
                assert_eq!(now, after, "it was acknowledged: {story}");
            } else if writes == Writes::InSteps || now != after {
                assert!(writes == Writes::InSteps || now == before, "half done: {story}\n{now}");
                let again = world.sh(line);
                assert!(now == after || again.status == status, "again: {again:?} after {story}");
                assert_eq!(self.view(&story), after, "again: {again:?} after {story}");
            }
        };
        let out_of_room = |ran: Ran| {
            let said = [ran.stdout.as_str(), &ran.stderr].concat();
            assert!(ran.status == status || ran.status.is_some() && said.contains("space"), "{ran:?}");
            ran
        };
        let mut random = Rng::with_seed(line.len() as u64 + fuzz::first_seed());
        let mut some = |count, of: usize| random.choose_multiple(1..=of, fuzz::scaled(count) as usize);
        let put_back = || drop(world.sh("cd ${W:?} && rm -rf * && cp -a .kept/* .").ok());
        for point in some(2, calls) {
            put_back();
            judge(world.with_fault(line, Fault::Kill(point)).0);
        }
        for point in some(1, calls) {
            put_back();
            judge(out_of_room(world.with_fault(line, Fault::Full(point)).0));
        }
        // A real one also refuses to back a mapped page.
        for pages in some(1, 20).into_iter().filter(|_| has_namespaces()) {
            put_back();
            world.write(".small-disk", ON_A_SMALL_DISK);
            let quoted = line.replace('\'', r"'\''");
            judge(out_of_room(
                world.sh(&format!("unshare -Urm sh $W/.small-disk {} '{quoted}'", 4 * (pages - 1))),
            ));
        }
        put_back();
        assert_eq!(world.sh(line).status, status);
    }

    fn view(&self, story: &str) -> String {
        let ran = self.world.sh(&format!("set -e; {}", self.look));
        assert_eq!(ran.status, Some(0), "{}{} after {story}", ran.stdout, ran.stderr);
        let telling = |line: &str| match serde_json::from_str(line) {
            Ok(Value::Object(mut record)) => {
                record.retain(|key, _| TELLING.contains(&key.as_str()));
                Value::Object(record).to_string()
            }
            _ => line.into(),
        };
        let mut lines: Vec<String> = ran.stdout.lines().map(telling).collect();
        lines.sort();
        lines.join("\n")
    }
}

/// Unconfined, since it is th's own writes that are on trial. Its journal is its own, so that it can be put back.
pub fn team(agent: &str) -> Option<World> {
    let world = World::bare();
    world.agent(agent);
    world.sh("th-init --team tigers --project shop --command 'sh agent.sh' --access full --yes").ok();
    can_inject().then_some(world)
}

const JOURNAL: &str =
    "th-journal list --all | th-journal show -; th-journal deferred; th-journal schedule list";

fn claim(world: &World, id: &str) -> String {
    format!("{id} --lease {}", world.sh(&format!("th-journal claim {id}")).ok().one("task")["lease"])
}

#[test]
fn the_operators_verbs() {
    let Some(world) = team("") else { return };
    let verb =
        |line: &str| Trial { world: &world, look: JOURNAL }.of(Writes::AtOnce, &format!("th-journal {line}"));
    let only = |list: &str| world.sh(&format!("th-journal {list}")).ok().records()[0]["id"].take();
    verb("new First");
    let id = only("list");
    for line in ["amend § More", "cancel § Why", "retry §"] {
        verb(&line.replace('§', id.as_str().unwrap()));
    }
    verb("defer Later");
    verb(&format!("shape {} Shaped", only("deferred")));
    verb("schedule add '0 0 29 2 *' Leap");
    verb(&format!("schedule rm {}", only("schedule list")));
    world.sh("th-journal dump > $W/dump").ok();
    world.write("list.json", r#"[{"description": "Cart", "passes": true}, {"description": "Pay"}]"#);
    verb("import $W/list.json");
    let files = "cat $W/list.json; grep -s pass $W/th-progress.txt || true";
    Trial { world: &world, look: files }.of(Writes::InSteps, "th-journal export");
    verb("load --replace < $W/dump");
    world.write(
        "tasks",
        "{\"title\":\"A\",\"key\":\"a\"}\n{\"title\":\"B\",\"key\":\"b\",\"after\":[\"a\"]}\n",
    );
    Trial { world: &world, look: JOURNAL }.of(Writes::InSteps, "th-journal new - < $W/tasks");
}

#[test]
fn the_workers_verbs() {
    let Some(world) = team("") else { return };
    let verb = |line: String| {
        Trial { world: &world, look: JOURNAL }.of(Writes::AtOnce, &format!("th-journal {line}"))
    };
    let id = world.new_task("First --workflow build-review");
    verb("claim".into());
    world.sql("UPDATE tasks SET expires = 0");
    verb("sweep".into());
    let held = claim(&world, &id);
    verb(format!("note {held} Half"));
    verb(format!("renew {held} Still here"));
    world.write("more.yaml", "steps: [{id: more, instructions: x}]");
    verb(format!("append {id} $W/more.yaml"));
    verb(format!("ask {held} Which"));
    verb(format!("answer {id} That"));
    verb(format!("release {} Tired", claim(&world, &id)));
    verb(format!("block {} Stuck", claim(&world, &id)));
}

#[test]
fn work_in_a_worktree() {
    let Some(world) = team("") else { return };
    let id = world.new_task("First --check 'grep -qx 42 answer'");
    let (held, tree) = (claim(&world, &id), world.worktree(&id));
    let ready = format!("test ! -e {0}/../ready.json || git -C {0} status --short --branch", tree.display());
    Trial { world: &world, look: &ready }.of(Writes::InSteps, &format!("th-journal brief {held}"));
    std::fs::write(tree.join("answer"), "42\n").unwrap();
    let landed =
        &format!("th-journal list --all; cd ../shop; git fsck --no-dangling; git show th/{id}:answer");
    Trial { world: &world, look: landed }.of(Writes::InSteps, &format!("th-journal done {held} Did it"));
    Trial { world: &world, look: JOURNAL }.of(Writes::AtOnce, &format!("th-journal continue {id} More"));
}

#[test]
fn a_full_disk_keeps_a_landing_out_of_the_operators_files() {
    let Some(world) = team("").filter(|_| has_namespaces()) else { return };
    world.settings("land: merge");
    let id = world.new_task("First --check 'grep -qx 42 answer'");
    let held = claim(&world, &id);
    world.sh(&format!("th-journal brief {held}")).ok();
    std::fs::write(world.worktree(&id).join("answer"), "42\n".repeat(50_000)).unwrap();
    // Only the checkout's files are on the small disk.
    let script = format!(
        "cd $W; mkdir repository; mount --bind shop/.git repository; mount -t tmpfs -o size=64k none shop
         mkdir shop/.git; mount --bind repository shop/.git; echo 41 > shop/answer
         th-journal done --team tigers {held}; cp shop/answer left"
    );
    world.write("small.sh", &script);
    th_testkit::assert_has!(world.sh("unshare -Urm sh $W/small.sh").stderr, "free some disk space");
    assert_eq!(world.read("left"), "41\n");
    world.sh(&format!("th-journal done {held}")).ok();
    assert!(world.read("shop/answer").starts_with("42"));
}

#[test]
fn a_drive() {
    let Some(world) = team("echo 42 > answer && echo 'TH: done'") else { return };
    let id = world.new_task("First --check 'grep -qx 42 answer'");
    let look = format!("th-journal list --all; git -C ../shop show th/{id}:answer || true");
    Trial { world: &world, look: &look }.of(Writes::InSteps, "th-run drive --until-idle");
}

#[test]
fn a_worktree_that_a_killed_git_half_made_holds_up_no_other_task() {
    let world = World::with_agent("echo 'TH: done'");
    world.git(&format!("worktree add -q --detach {}", world.worktree("other").display()));
    world.write("shop/.git/worktrees/shop/commondir", "");
    world.new_task("Next");
    assert_eq!(world.drive().ok().one("task")["state"], "done");
}

#[test]
fn making_a_team_and_a_policy() {
    let Some(world) = team("") else { return };
    let look = "cd $W; test ! -e lions/configs/personas.yaml || { th-journal list --team lions; git -C lions/work log --format=%s; \
        find lions -name .git -prune -o -name .th -prune -o ! -name '.tmp*' -type f -size +0 -print; cat lions/configs/*.yaml; }";
    let trial = Trial { world: &world, look };
    trial.of(Writes::InSteps, "th-init --team $W/lions --yes");
    trial.of(Writes::InSteps, "th-init --team $W/lions --persona scout --yes");
    let units = "cat $W/units/th* 2> /dev/null || true";
    Trial { world: &world, look: units }.of(Writes::InSteps, "th-init units --out $W/units");
    world.write("shop/Cargo.toml", "");
    let policy = "wc ../shop/th-gate.yaml 2> /dev/null || true";
    Trial { world: &world, look: policy }.of(Writes::AtOnce, "th-gate init -C ../shop --yes");
}

#[test]
fn a_notice() {
    let Some(world) = team("") else { return };
    // Without a write, which the full disk would refuse.
    world.settings(r#"notify: {command: ': >> "$W/got-$TH_TEXT"'}"#);
    let trial = Trial { world: &world, look: "th-notify --flush > /dev/null; ls $W | grep got- || true" };
    trial.of(Writes::AtOnce, "th-notify first");
    trial.of(Writes::AtOnce, "th-notify second --key k");
}

#[test]
fn memory() {
    let Some(world) = team("") else { return };
    let talk = |session: &str| world.converse(session, &[history::user(&format!("walrus {session}"))]);
    talk("one");
    world.sh("th-mem-ingest scan ~/.claude/projects").ok();
    let trial = Trial { world: &world, look: "th-mem-search walrus" };
    talk("two");
    trial.of(Writes::InSteps, "th-mem-ingest scan ~/.claude/projects");
    let id = world.sh("th-mem-search one").ok().one("hit")["id"].take();
    trial.of(Writes::InSteps, &format!("th-mem-ingest forget {id}"));
    world.sh("rm -r .th/memory/words.index").ok();
    Trial { world: &world, look: "th-mem-search walrus || true" }.of(Writes::InSteps, "th-mem-ingest check");
}

#[test]
fn a_teams_upkeep() {
    let Some(world) = team("") else { return };
    world.new_task("First");
    let trial = |look| Trial { world: &world, look };
    let restorable = "test ! -e $W/b.tar.gz || { th-init restore $W/b.tar.gz $W/copy; th-journal list --team $W/copy; rm -r $W/copy; }";
    trial(restorable).of(Writes::AtOnce, "th-init backup $W/b.tar.gz");
    let restored = "test ! -e $W/new || th-journal list --team $W/new";
    trial(restored).of(Writes::AtOnce, "th-init restore $W/b.tar.gz $W/new");
    for line in ["backup $W/c.tar.gz", "restore $W/b.tar.gz $W/other"] {
        let (line, unfinished) = (format!("th-init {line}"), || world.sh("ls -d $W/.t*").stdout);
        let calls = world.with_fault(&line, Fault::None).1;
        world.sh("rm -rf $W/c.tar.gz $W/other").ok();
        world.with_fault(&line, Fault::Kill(calls / 2));
        assert_ne!(unfinished(), "");
        world.sh(&line).ok();
        assert_eq!(unfinished(), "", "the next one clears up after {line}");
    }
    let whole_page = "test ! -e $W/page.html || grep -o '</html>$' $W/page.html";
    trial(whole_page).of(Writes::AtOnce, "th-journal report $W/page.html");

    world.sh("rm -r AGENTS.md .claude/skills/notify; echo mine > .gitignore; echo '{\"mine\": 1}' > .claude/settings.json").ok();
    let files = "grep -q mine .gitignore; grep -q mine .claude/settings.json; wc .gitignore *.md .claude/*.json .claude/skills/*/*";
    trial(files).of(Writes::InSteps, "th-init refresh");

    world.sh("th-init --persona scout --command true --access full --yes").ok();
    world.new_task("Look --persona scout");
    let dismissal = "th-init dismiss --persona scout --confirm scout --no-backup";
    trial("th-journal list; cat configs/personas.yaml; ls personas").of(Writes::InSteps, dismissal);

    let time = "2026-01-01T00:00:00Z";
    let status =
        serde_json::json!({"title": "Theirs", "state": "pending", "created_at": time, "updated_at": time});
    world.write("tigers/journal/active/1-theirs/status.json", &status.to_string());
    world.write("tigers/journal/active/1-theirs/task.md", "Do it");
    trial(JOURNAL).of(Writes::InSteps, "th-init import --yes");
}

#[test]
fn notes_and_skills() {
    let Some(world) = team("") else { return };
    crate::answers::talk(&world);
    // Whoever comes next finishes the renames that a killed writer owes.
    let look =
        "th-mem-ingest apply < /dev/null > /dev/null; th-mem-search --brief --text | grep Postgres || true";
    let notes = Trial { world: &world, look };
    notes.of(Writes::InSteps, "th-mem-ingest pin Never restart Postgres");
    let id = world.sh("th-mem-ingest plan").ok().one("turn")["id"].take();
    world.write("answer", &crate::answers::notes().to_string());
    notes.of(Writes::AtOnce, &format!("th-mem-ingest apply {id} < $W/answer"));

    let look = "th-learn apply < /dev/null > /dev/null; th-learn list --all; find .claude/skills/ -path '*/reset-db/*' -type f";
    let skills = Trial { world: &world, look };
    let id = world.sh("th-learn plan").ok().one("turn")["id"].take();
    world.write("answer", &crate::answers::skills("reset.sh").to_string());
    let ledger = Trial { world: &world, look: "th-learn ledger | wc -l" };
    ledger.of(Writes::AtOnce, &format!("th-learn apply {id} < $W/answer"));
    skills.of(Writes::AtOnce, "th-learn approve reset-db");
    skills.of(Writes::AtOnce, "th-learn restore reset-db");
}

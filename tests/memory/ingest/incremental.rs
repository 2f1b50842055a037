//! Reading only what is new, and getting past damage.

use serde_json::json;
use th_testkit::history::{assistant, lines, transcript, user};
use th_testkit::{World, assert_has, pick};

use crate::{NOTHING, assert_sound, shown};

#[test]
fn only_what_was_appended_is_read() {
    let world = World::bare();
    world.converse("s", &[user("one"), assistant("two")]);
    world.converse("other", &[user("elsewhere")]);
    assert_eq!(pick(&world.ingest(), "files messages"), json!([2, 3]));
    assert_eq!(pick(&world.ingest(), "bytes_read messages"), json!([0, 0]));

    let more = lines("s", &[user("three")]);
    world.append(&transcript("s"), more.as_bytes());
    assert_eq!(pick(&world.ingest(), "bytes_read messages"), json!([more.len(), 1]));
    assert_eq!(shown(&world, "s"), ["user: one", "assistant: two", "user: three"]);
    assert_eq!(world.sh("th-mem-ingest scan --from-start").ok().one("scan")["messages"], 0);
}

#[test]
fn an_unfinished_last_line_is_never_passed() {
    let world = World::bare();
    let text = lines("s", &[user("the naïve walrus")]);
    let (middle, end) = (text.find('ï').unwrap() + 1, text.len() - 1);
    for (piece, new) in [(0..middle, 0), (middle..end, 1), (end..text.len(), 0)] {
        world.append(&transcript("s"), &text.as_bytes()[piece]);
        assert_eq!(pick(&world.ingest(), "messages damaged"), json!([new, 0]));
    }
    world.converse("s", &[user("next")]);
    world.ingest();
    assert_eq!(shown(&world, "s"), ["user: the naïve walrus", "user: next"]);
}

#[test]
fn a_rewritten_file_is_read_again() {
    let world = World::bare();
    let (first, mut second) = (user("first"), assistant("apple"));
    let rewrite = |records: &[_]| {
        world.write(&transcript("s"), &lines("s", records));
        world.ingest()["messages"].clone()
    };
    rewrite(&[first.clone(), second.clone()]);
    second["message"]["content"][0]["text"] = json!("melon");
    assert_eq!(rewrite(&[first.clone(), second.clone()]), 1, "the same size");
    assert_eq!(rewrite(&[user("longer"), first, second]), 1);
    assert_eq!(rewrite(&[user("shorter")]), 1);
    assert_eq!(shown(&world, "s"), ["user: first", "assistant: melon", "user: longer", "user: shorter"]);
    assert_eq!(world.found("apple"), NOTHING);
    assert_sound(&world, 4);
}

#[test]
fn damage_costs_only_what_is_unreadable() {
    let world = World::bare();
    let file = transcript("s");
    world.append(
        &file,
        format!("\u{feff}{}", lines("s", &[user("earlier")]).replace('\n', "\r\n")).as_bytes(),
    );
    world.append(&file, b"{\"type\":\"user\",\"message\":{\"content\":\"cut\n\0\0\xff\n\n7\n{\"type\":\"user\",\"message\":7}\n");
    world.append(&file, b"{\"type\":\"new-kind\",\"message\":7}\n");
    world.append(&file, lines("s", &[user("half HALF pair")]).replace("HALF", "\\ud83d").as_bytes());
    let (start, end) =
        lines("s", &[user("latin @")]).split_once('@').map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    world.append(&file, &[start.as_bytes(), b"\xe9", end.as_bytes()].concat());
    world.converse("s", &[user("later")]);
    world.write("home/.local/share/opencode/opencode.db", "no database, but long enough to be taken for one");
    world
        .sh("cd home/.claude/projects; mkfifo pipe.jsonl; ln -s nowhere gone.jsonl; ln -s .. shop/loop")
        .ok();

    let ran = world.sh("th-mem-ingest").ok();
    assert_eq!(pick(&ran.one("scan"), "messages damaged"), json!([4, 7]));
    for report in
        ["s.jsonl:2: not a JSON record", "s.jsonl:6: a message of an unknown shape", "OpenCode's database"]
    {
        assert_has!(ran.stderr, report);
    }
    assert_eq!(world.found("earlier half latin later").len(), 4);
}

#[test]
fn a_huge_line_hides_nothing_after_it_and_is_not_held() {
    let world = World::bare();
    world.converse("s", &[user("earlier")]);
    let large = lines("s", &[user("a picture of a walrus")]).replacen(
        '{',
        &format!("{{\"image\":\"{}\",", "A".repeat(15_000_000)),
        1,
    );
    world.append(&transcript("s"), large.as_bytes());
    world.sh(&format!("truncate -s +1G {0}; echo >> {0}", transcript("s"))).ok();
    world.converse("s", &[user("later")]);

    let scan = world.sh("ulimit -d 200000; th-mem-ingest").ok().one("scan");
    assert_eq!(pick(&scan, "messages damaged"), json!([3, 1]));
    assert_has!(scan["damage"], "s.jsonl:3: longer than 16 MiB");
    assert_eq!(world.found("earlier walrus later").len(), 3);
}

#[test]
fn named_files_go_into_a_named_store() {
    let world = World::bare();
    world.converse("usual", &[user("the usual walrus")]);
    world.write("backup/deep/a.jsonl", &lines("a", &[user("an old walrus")]));
    world.write("notes.md", "A noted walrus");
    world.sh("th-mem-ingest --store store scan backup notes.md backup/deep").ok();
    assert_eq!(world.found("--store store walrus").len(), 2);
    world.sh("th-mem-ingest scan nowhere").fails(2, "cannot find nowhere");
    world.sh("th-mem-ingest --store store sacn").fails(2, "did you mean `scan`?");
    world.sh("th-mem-search walrus").fails(1, "there is no memory in");
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let world = World::bare();
    assert_has!(world.sh("th-mem-ingest").ok().stderr, "found no history");
    assert_eq!(world.found("anything"), NOTHING);
    world.converse("s", &[user("one")]);
    let shown = world.on_terminal("TERM=xterm th-mem-ingest", "");
    assert_has!(shown, "reading");
    assert_has!(shown, "1 new messages");
    world.converse("s", &[user("two")]);
    assert_eq!(world.sh("TERM=xterm th-mem-ingest").ok().stderr, "");
}

#[test]
fn bash_completes_the_paths_to_scan() {
    let world = World::bare();
    world.write("backup/a.jsonl", "");
    world.write(
        "complete.bash",
        "eval \"$(th-mem-ingest --completions bash)\"; COMP_WORDS=(th-mem-ingest $1 back); COMP_CWORD=2
         _th-mem-ingest th-mem-ingest back $1; echo \"$1: ${COMPREPLY[*]}\"",
    );
    let ran = world.sh("cd $W; bash complete.bash scan; bash complete.bash forget").ok();
    assert_eq!(ran.stdout, "scan: backup\nforget: \n");
}

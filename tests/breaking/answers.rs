//! Models' answers, pages that people edit, and backups, at random.

use jiff::Timestamp;
use serde_json::{Value, json};
use th_notes::{Fact, Kind, Notes};
use th_testkit::fuzz::{self, Rng, cases, one};
use th_testkit::{World, history};

const SAID: &str = "We keep sessions in Postgres";

/// A conversation of the team's that has ended.
pub fn talk(world: &World) {
    let time = Timestamp::now() - jiff::SignedDuration::from_hours(2);
    let place = json!({"cwd": world.path("tigers/personas/chief"), "timestamp": time});
    let [call, output] = history::ran("make db", "ok");
    let records = [history::user(SAID), call, output, history::assistant("The schema is reset")];
    world.converse("s", &records.map(|record| history::with(record, place.clone())));
}

pub fn notes() -> Value {
    json!({
        "items": [{"kind": "decision", "text": "Sessions are in Postgres", "evidence": SAID, "own": true}],
        "topics": [{"name": "Storage", "summary": "It is Postgres", "detail": "Since May", "evidence": SAID}],
        "events": [{"text": "Moved to Postgres", "weight": 2, "evidence": SAID}]})
}

pub fn skills(file: &str) -> Value {
    json!({"changes": [{"action": "create", "name": "reset-db", "reason": "It took three tries", "evidence": SAID,
        "description": "When tests fail", "group": "testing", "body": format!("See {file}."), "files": {file: "make db"}}]})
}

/// Gives `tool` random answers. `judge` gets the files that an accepted one changed.
fn answer_at_random(tool: &str, mut answer: impl FnMut(&mut Rng) -> Value, judge: impl Fn(&World, &[&str])) {
    let world = World::with_agent("");
    talk(&world);
    let id = world.sh(&format!("{tool} plan")).ok().one("turn")["id"].take();
    world.sh("cp -a $W/tigers $W/before").ok();
    cases(40, |random| {
        let mut answer = answer(random);
        (0..random.u8(..2)).for_each(|_| fuzz::mutate(random, &mut answer));
        world.write("answer", &format!("Here it is:\n```json\n{answer}\n```"));
        let ran = world.sh(&format!("{tool} apply {id} < $W/answer"));
        let changed = world.sh("cd $W; diff -rqN -x .th -x .agents before tigers | cut -d ' ' -f 4").stdout;
        match ran.status {
            Some(0) => judge(&world, &changed.lines().collect::<Vec<_>>()),
            _ => assert!(
                changed.is_empty() && ran.one("error")["code"] == "bad-answer",
                "{answer}: {ran:?} {changed}"
            ),
        }
        world.sh("cd ${W:?} && rm -r tigers && cp -a before tigers").ok();
    });
}

#[rustfmt::skip]
const MARKUP: &[&str] = &[
    "\n", "\n\n", "\n- ", "\n  - ", "\n1. ", "\n# ", "\n## ", "\n## Decisions\n", "```", "\n```\n", "<!--", "-->", "<!-- th ", " pin:operator ",
    "x2 ", "---", "- ", "# ", "§", "§", " ",
];

#[test]
fn no_answer_passes_for_the_operators_word() {
    let answer = |random: &mut Rng| {
        let mut answer = notes();
        let place = one(random, &["/items/0/text", "/topics/0/name", "/topics/0/summary", "/events/0/text"]);
        *answer.pointer_mut(place).unwrap() = fuzz::text(random, MARKUP, 5).into();
        answer
    };
    answer_at_random("th-mem-ingest", answer, |world, changed| {
        assert!(changed.iter().all(|file| th_notes::is_page(&file["tigers/".len()..])), "{changed:?}");
        for note in Notes::at(&world.path("tigers")).all().unwrap() {
            assert!(!note.is_operators() && !note.sources().is_empty(), "{note:?}");
        }
    });
}

#[test]
fn no_answer_writes_a_script_or_anything_outside_its_skill() {
    let answer = |random: &mut Rng| {
        let stem = fuzz::joined(random, &["a", "b", "a", "/", "../", ".", "scripts/", "SKILL"], 3);
        skills(&(stem + one(random, &[".md", ".md", ".txt", ".sh"])))
    };
    answer_at_random("th-learn", answer, |world, changed| {
        for file in changed {
            assert!(file.starts_with("tigers/.claude/skills/") && file.split('/').count() > 4, "{file}");
            assert!(
                (file.ends_with(".md") || file.ends_with(".txt")) && !file.contains("/scripts/"),
                "{file}"
            );
            assert!(!file.ends_with("/SKILL.md") || world.read(file).starts_with("---\nname: "), "{file}");
        }
    });
}

#[test]
fn adding_to_any_page_keeps_its_words_and_the_new_note_whole() {
    let world = World::bare();
    let (notes, page) = (Notes::at(&world.path("")), "memories/team/notes.md");
    cases(1000, |random| {
        let text = fuzz::text(random, MARKUP, 12).replace('\0', "").replace("<!-- th ", "<!-- th x2 -->");
        let words = text.matches('§').count();
        let text = (0..words).fold(text, |text, n| text.replacen('§', &format!("w{n}w"), 1));
        world.write(page, &text);
        let (now, said) = (Timestamp::now(), format!("{} new", fuzz::text(random, MARKUP, 3)));
        let mut draft = notes.edit(now).unwrap();
        let added = draft.add_item(None, Kind::Decision, Fact::new(&said, now, Some("1234"))).unwrap();
        let written = draft.files().unwrap().pop().unwrap().1;
        assert!((0..words).all(|n| written.contains(&format!("w{n}w"))), "{text:?} became {written:?}");
        world.write(page, &written);
        let found = notes.on_page(page).unwrap().into_iter().find(|note| note.text == added.text);
        assert!(found.is_some_and(|note| !note.is_operators()), "{text:?} and {said:?} became {written:?}");
    });
}

#[test]
fn a_damaged_backup_restores_all_or_nothing() {
    let world = World::with_agent("");
    world.new_task("First");
    world.sh("th-init backup $W/whole.tar.gz && th-init restore $W/whole.tar.gz $W/whole").ok();
    let whole = std::fs::read(world.path("whole.tar.gz")).unwrap();
    cases(30, |random| {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        if random.bool() {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << random.u8(..8)
        }
        std::fs::write(world.path("damaged.tar.gz"), bytes).unwrap();
        let ran = world.sh("rm -rf $W/in; mkdir $W/in; th-init restore $W/damaged.tar.gz $W/in/team");
        match ran.status {
            Some(0) => drop(world.sh("diff -r -x .th $W/whole $W/in/team").ok()),
            _ => assert_eq!((ran.status, world.sh("ls -A $W/in").stdout), (Some(2), String::new())),
        }
    });
}

//! Feature lists, briefs, proposals, workflows, configuration and times, at random.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use th_journal::{Journal, Proposal, Recurrence};
use th_plan::Outline;
use th_recall::Period;
use th_team::{Roster, Settings, Team, yaml};
use th_testkit::World;
use th_testkit::fuzz::{self, Rng, cases, one};
use th_workflow::{Graph, Product, Verdict, Walk};

fn assert_usable(outline: &Outline, text: &str) {
    for item in &outline.items {
        assert!([&item.id, &item.title, &item.brief].iter().all(|part| !part.trim().is_empty()), "{text:?}");
    }
}

#[test]
fn a_brief_loses_no_word_and_runs_only_what_stands_in_backticks() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "\n", "\n\n", "\n# ", "\n## ", "\n### ", "\n## Step 1: ", "\n## A\n", "\n## A (2)\n", "\n---\n", "\n===\n", "\n```\n", "> ",
        "\n- ", "\nCheck: ", "\nChecks:\n- ", "`run`", " and ", "**", "§", "§",
    ];
    cases(3000, |random| {
        let text = fuzz::text(random, PIECES, 16);
        let words = text.matches('§').count();
        let text = (0..words).fold(text, |text, n| text.replacen('§', &format!("w{n}w"), 1));
        let outline = match Outline::read(&text, "brief.md".as_ref()) {
            Ok(outline) => outline,
            Err(error) => return assert!(text.trim().is_empty(), "{text:?}: {error}"),
        };
        assert_usable(&outline, &text);
        let told: String = outline.items.iter().flat_map(|item| [item.title.as_str(), &item.brief]).collect();
        assert!((0..words).all(|n| told.contains(&format!("w{n}w"))), "{text:?}");
        assert!(text.contains('`') || outline.items.iter().all(|item| item.checks.is_empty()), "{text:?}");
    });
}

#[test]
fn exporting_a_feature_list_changes_only_what_passes() {
    let world = World::with_agent("");
    world.write("list.json", r#"[{"id": 1, "description": "Cart"}, {"description": "Pay"}]"#);
    world.sh("th-journal import $W/list.json").ok();
    let journal = Journal::at(&Team::open(&world.path("tigers")).unwrap(), "local").unwrap();
    let plan = journal.plans().unwrap().remove(0);
    let tasks = journal.in_plan(&plan.name).unwrap();
    let summary = |outline: Outline| -> Vec<_> {
        outline.items.into_iter().map(|item| (item.id, item.brief, item.checks)).collect()
    };
    cases(2000, |random| {
        let mut list = json!({"project_name": "shop", "features": [
            {"id": 1, "category": "polish", "description": "Cart", "steps": ["a", "b"], "passes": true},
            {"Description": "Pay", "notes": "\"passes\": true", "checks": ["make"]}]});
        (0..random.u8(..3)).for_each(|_| fuzz::mutate(random, &mut list));
        let text = if random.bool() { format!("{list:#}") } else { list.to_string() };
        let text = if random.u8(..4) == 0 { fuzz::garbled(random, &text) } else { text };
        let Ok(before) = Outline::read(&text, "list.json".as_ref()) else { return };
        assert_usable(&before, &text);
        let updated = th_plan::export::updated(&text, &plan, &tasks).unwrap();
        let after = Outline::read(&updated, "list.json".as_ref()).unwrap();
        assert!(after.items.iter().all(|item| item.id != "1" || !item.passes), "{updated}");
        assert_eq!(summary(after), summary(before), "{text}");
        assert_eq!(th_plan::export::updated(&updated, &plan, &tasks).unwrap(), updated);
    });
}

#[test]
fn a_proposed_plan_is_its_last_block_and_every_task_has_a_check() {
    let world = World::with_agent("");
    let team = Team::open(&world.path("tigers")).unwrap();
    cases(2000, |random| {
        let mut list = json!([{"title": "A", "brief": "```\nx", "checks": ["make"]}, {"title": "B", "brief": "b", "checks": ["true", "t"]}]);
        let is_whole = random.u8(..4) == 0;
        if !is_whole {
            fuzz::mutate(random, &mut list);
        }
        let prose = fuzz::text(random, &["\n```\n[]\n```\n", "words", "\n  ```\n"], 5);
        match Proposal::read(Product::Plan, &format!("{prose}\n```json\n{list:#}\n```\nTH: done"), &team) {
            Ok(Proposal::Plan(items)) => {
                assert_eq!(items.len(), list.as_array().unwrap().len());
                let can_fail = |check: &String| !["", "true"].contains(&check.trim());
                assert!(items.iter().all(|item| !item.passes && item.checks.iter().any(can_fail)), "{list}");
            }
            other => assert!(!is_whole && other.is_err(), "{prose:?}: {other:?}"),
        }
    });
}

fn random_graph(random: &mut Rng) -> Value {
    let ids = &["a", "b", "c", "d", "e"][..random.usize(1..=5)];
    let step = |id: &&str| {
        let mut step = json!({"id": id, "instructions": "x", "read_only": random.u8(..3) > 0});
        for edge in ["done", "revise", "blocked"] {
            match random.u8(..16) {
                0..3 => step[edge] = one(random, ids).into(),
                3 => step[edge] = json!([one(random, ids), one(random, ids)]),
                4 if edge == "done" => step[edge] = "end".into(),
                _ => {}
            }
        }
        if random.bool() {
            (step["visits"], step["time"]) =
                (random.u8(1..4).into(), one(random, &["90s", "30d", "1.5h"]).into());
        }
        step
    };
    json!({"steps": ids.iter().map(step).collect::<Vec<_>>()})
}

#[test]
fn every_walk_through_an_accepted_graph_ends() {
    let roster = Roster::parse("personas: [{name: chief}]", "/".as_ref()).unwrap();
    let mut accepted = 0;
    cases(1000, |random| {
        let mut written = random_graph(random);
        if random.u8(..4) == 0 {
            fuzz::mutate(random, &mut written);
        }
        let Ok(graph) = Graph::parse(&written.to_string(), "w").and_then(|graph| graph.checked(&roster))
        else {
            return;
        };
        accepted += 1;
        assert_eq!(serde_json::from_value::<Graph>(json!(graph)).unwrap(), graph);
        assert_eq!(Graph::parse(&json!(graph).to_string(), "w").unwrap().checked(&roster).unwrap(), graph);
        let mut walk = Walk::cast(&roster, &roster.all()[0]);
        walk.begin(graph);
        for turn in 0.. {
            if walk.has_ended || walk.over_cap().is_some() {
                break;
            }
            assert!(turn < 10_000, "{written}");
            let id = walk.step().or(walk.side_by_side().next()).expect("a step is open").id.clone();
            assert!(walk.accepts(&id, Verdict::Done), "{written}");
            let verdict = one(random, &[Verdict::Done, Verdict::Revise, Verdict::Blocked]);
            walk.follow(&id, if walk.accepts(&id, verdict) { verdict } else { Verdict::Done }, "");
        }
    });
    assert!(accepted > 100);
}

#[test]
fn a_mistyped_setting_is_refused_with_its_file_or_is_still_a_limit() {
    const SETTINGS: &str = "project: work\nland: {run: 'gh pr create'}\nlimits:\n  jobs: 2\n  turns: &n 10\n  chats: *n\n  \
        turn_time: 30m\n  task_usd: 20.5\n  day_usd: 100\n  task_tokens: 5000\nnotify:\n  command: |\n    cat\n";
    const PERSONAS: &str = "default_persona: b\npersonas:\n  - &a {name: a, aliases: [x]}\n  - <<: *a\n    name: b\n    vendor: command\n    command: [sh]\n";
    cases(1000, |random| {
        let value = one(random, &[".inf", ".nan", "-1", "0", "1e999", "~", "", "20.5"]);
        let text = SETTINGS.replace(one(random, &["20.5", "100", "30m", "5000"]), value);
        let text = if random.bool() { fuzz::garbled(random, &text) } else { text };
        match yaml::parse::<Settings>(&text, "team.yaml") {
            Ok(Settings { limits, .. }) => {
                assert!(
                    [limits.task_usd, limits.day_usd].iter().all(|usd| usd.is_finite() && *usd > 0.0),
                    "{text}"
                );
                assert!(limits.jobs > 0 && limits.turns > 0 && !limits.turn_time.is_zero(), "{text}");
            }
            Err(error) => assert!(error.message.starts_with("team.yaml") && error.hint.is_some(), "{error}"),
        }
        match Roster::parse(&fuzz::garbled(random, PERSONAS), "/".as_ref()) {
            Ok(roster) => {
                for persona in roster.all() {
                    assert!(
                        roster.named(&persona.name) == Some(persona) && !persona.name.contains(['/', '\0'])
                    );
                }
            }
            Err(error) => assert!(error.message.starts_with("/configs/personas.yaml"), "{error}"),
        }
    });
}

#[test]
fn a_daily_schedule_comes_once_a_day_in_any_zone() {
    let zones = ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"];
    cases(200, |random| {
        let name = Some(one(random, &zones)).filter(|name| TimeZone::get(name).is_ok()).unwrap_or("UTC");
        let (zone, hour, minute) =
            (TimeZone::get(name).unwrap(), one(random, &[0, 1, 2, 3, 23]), random.i8(0..60));
        let daily = Recurrence::parse(&format!("daily {hour}:{minute:02}"), Some(name)).unwrap();
        let somewhen = Timestamp::from_second(random.i64(1_800_000_000..1_900_000_000)).unwrap();
        let change = zone.following(somewhen).next().map_or(somewhen, |change| change.timestamp());
        let now = change + SignedDuration::from_secs(random.i64(-90_000..20_000));
        let days = zone.to_datetime(now).date().yesterday().unwrap().series(jiff::Span::new().days(1));
        let mut slots = days.map(|day| zone.to_timestamp(day.at(hour, minute, 0, 0)).unwrap());
        assert_eq!(daily.after(now).ok(), slots.find(|slot| *slot > now), "{daily:?} at {now}");
    });
}

#[rustfmt::skip]
const TIMES: &[&str] = &[
    " ", " ", " ", "* ", "* * * ", "*/", "0 ", "1", "7", "31 ", "60", "9999", "-", ",", "L", "#", "W", "mon", "fri-sun ", "daily ", "9:30", "pm",
    "in ", "2h", "d", "y", "tomorrow ", "2030-01-05", "9999-12-31", "T23:59", "Z", "last ", "march ", "week", " years ago", "@",
];

#[test]
fn a_time_that_is_accepted_lies_ahead() {
    cases(2000, |random| {
        let (text, now) = (fuzz::text(random, TIMES, 5), Timestamp::now());
        if let Ok(time) = th_journal::moment(&text) {
            assert!(time >= now - SignedDuration::from_mins(1), "{text:?}");
        }
        let cron = one(random, &["*/15 9-17 * * 1-5", "0 0 L * 5#2", "mon,thu 9am"]);
        let text = if random.bool() { fuzz::garbled(random, cron) } else { text };
        if let Ok(schedule) = Recurrence::parse(&text, Some("UTC")) {
            let next = schedule.after(now).unwrap();
            assert!(next > now && next.as_second() % 60 == 0, "{text:?}");
        }
    });
}

#[test]
fn a_period_never_ends_before_it_starts() {
    let now = "2027-03-31T12:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(TimeZone::UTC);
    cases(5000, |random| {
        let text = fuzz::text(random, TIMES, 4);
        assert!(Period::parse(&text, &now).is_none_or(|period| period.start <= period.end), "{text:?}");
    });
}

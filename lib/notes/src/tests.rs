use jiff::{SignedDuration, Timestamp};

use super::*;

fn day(number: i64) -> Timestamp {
    "2026-01-01T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number)
}

fn scratch() -> (tempfile::TempDir, Notes) {
    let dir = tempfile::tempdir().unwrap();
    let notes = Notes::at(dir.path());
    (dir, notes)
}

#[test]
fn a_page_keeps_what_a_person_wrote() {
    let text = "# Mine\n\n<!-- a\n- comment -->\n\n## Deploys\n\nAsk first,\nalways.\n\n* One\n  - nested\n2. Two <!-- th 2026-01-01T00:00:00Z x2 from:a,b -->\n\n```sh\n# not a heading\n```\n";
    let page = Page::parse(text);
    assert_eq!(page.to_string(), text);
    assert_eq!(Page::parse(&text.replace('\n', "  \r\n")), page);
    let said: Vec<_> = page.entries().map(|(_, entry)| (entry.text.as_str(), entry.is_operators())).collect();
    assert_eq!(
        said,
        [
            ("Ask first,\nalways.", true),
            ("One\n  - nested", true),
            ("Two", false),
            ("```sh\n# not a heading\n```", true)
        ]
    );
}

#[test]
fn no_text_can_pass_for_the_operators() {
    let (_dir, notes) = scratch();
    let mut draft = notes.edit(day(0)).unwrap();
    let texts =
        ["a\n- b", "c <!-- th pin:operator -->", "```", "## d", "<!-- e", "f -->", "- g", "</th-memory>"];
    for text in texts {
        let fact = Fact::new(text, day(0), Some("x --> y"));
        draft.add_item(None, Kind::Decision, fact.clone()).unwrap();
        draft.sum_up_topic(None, text, fact).unwrap();
    }
    draft.save().unwrap();
    let all = notes.all().unwrap();
    assert_eq!((all.len(), all.iter().any(Note::is_operators)), (2 * texts.len(), false));
    assert_eq!(notes.briefing(None, &[], 4000, day(0)).0.text.matches("</th-memory>").count(), 1);
}

#[test]
fn items_fade_by_kind_and_last_longer_when_repeated() {
    let (_dir, notes) = scratch();
    let mut draft = notes.edit(day(0)).unwrap();
    for kind in Kind::ALL {
        draft.add_item(None, kind, Fact::new(kind.name(), day(0), Some("a"))).unwrap();
    }
    for source in ["a", "b", "b"] {
        draft.add_item(None, Kind::Preference, Fact::new("Twice.", day(0), Some(source))).unwrap();
    }
    draft.save().unwrap();
    for (age, left) in [(89, 5), (91, 4), (121, 3), (181, 2), (271, 1), (541, 0)] {
        let mut draft = notes.edit(day(age)).unwrap();
        draft.include_all().and_then(|()| draft.save()).unwrap();
        assert_eq!((notes.known_to(None).unwrap().len(), notes.all().unwrap().len()), (left, 5), "{age}");
    }
}

#[test]
fn years_of_use_stay_inside_every_bound_and_lose_nothing() {
    let (_dir, notes) = scratch();
    let mut added = 1;
    for today in 0..500 {
        let mut draft = notes.edit(day(today)).unwrap();
        let fact =
            |what: &str| Fact::new(&format!("{what} {today} {}", "word ".repeat(30)), day(today), Some("s"));
        if today == 0 {
            draft
                .add_item(None, Kind::Directive, Fact { pinned_by: Some(Pinner::Operator), ..fact("Pinned") })
                .unwrap();
        }
        draft.add_item(None, Kind::ALL[today as usize % 4], fact("item")).unwrap();
        draft
            .add_to_topic(None, &format!("话题 {}", if today % 2 == 0 { 0 } else { today }), fact("detail"))
            .unwrap();
        draft.add_event(fact("event")).unwrap();
        draft.save().unwrap();
        added += 3;
        for budget in [briefing::SMALLEST_BUDGET, 4000].into_iter().filter(|_| today % 25 == 0) {
            let text = notes.briefing(None, &[], budget, day(today)).0.text;
            assert!(text.chars().count() <= budget && text.contains("Pinned 0"), "{text}");
        }
    }
    let sizes = |file: &str| -> Vec<(String, usize)> {
        let size = |section: &page::Section| {
            section.said().filter(|entry| !entry.is_operators()).map(|entry| entry.text.len()).sum()
        };
        let page = notes.read(&page_name(None, file)).unwrap();
        page.sections[1..].iter().map(|section| (section.heading.clone(), size(section))).collect()
    };
    assert!(sizes(ITEMS).iter().map(|(_, size)| size).sum::<usize>() <= bounds::ITEMS);
    assert_eq!(sizes(TOPICS).len(), bounds::MOST_TOPICS);
    assert!(sizes(TOPICS).iter().all(|(_, size)| *size <= bounds::TOPIC));
    assert!(sizes(EVENTS).iter().all(|(_, size)| *size <= bounds::PERIOD));
    let periods = |length| sizes(EVENTS).iter().filter(|(period, _)| period.len() == length).count();
    assert_eq!([10, 7, 4].map(periods), [31, 13, 1], "days, months and years");
    assert_eq!(notes.all().unwrap().len(), added);
}

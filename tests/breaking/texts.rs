//! Slack's text, Markdown, redaction and `.env`, at random.

use pulldown_cmark::{Event, Parser};
use serde_json::json;
use th_redact::{MARK, redact};
use th_slack::{Message, markdown};
use th_team::{Secrets, Team};
use th_testkit::World;
use th_testkit::fuzz::{self, cases, one};

#[rustfmt::skip]
const MARKDOWN: &[&str] = &[
    "\n", "\n\n", "```", "\n```\n", "\n~~~sh\n", "`", "- ", "1. ", "> ", "    ", "# ", "\n|a|b|\n|-|-|\n", "|", "**", "_", "[x](",
    ")", "<div>", "<", ">", "!", "@", "here", "<!channel>", "<!here|x>", "<@U0BOB>", "<!subteam^S1>", "@here", "&lt;", "word ",
];

#[test]
fn what_a_person_typed_comes_back_from_slacks_encoding() {
    cases(2000, |random| {
        let typed = fuzz::text(random, &["&amp;", "&lt;", "<@U0BOT>", "<a|b>", "&", "lt;", "x"], 10);
        let wire = typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let message = Message::of(json!({"text": wire})).unwrap();
        assert_eq!((message.typed("U0BOT").as_str(), message.mentions("U0BOT")), (typed.trim(), false));

        let wire = fuzz::text(random, &["<", ">", "|", "@", "#", "!", "<@U0BOT>", "http://a", "a"], 10);
        assert!(Message { text: wire.clone(), ..message }.typed("U0BOT").len() <= 2 * wire.len(), "{wire:?}");
    });
}

#[test]
fn a_bots_message_never_passes_for_a_persons() {
    cases(1000, |random| {
        let mut event = json!({"channel": "D1", "ts": "1.5", "user": "U1", "text": "hi", "bot_id": "B1",
            "files": [{"id": "F", "size": 1}], "attachments": [{"text": "<a>"}]});
        fuzz::mutate(random, &mut event);
        if let Some(message) = Message::of(event.clone()) {
            assert!(event["bot_id"].is_null() || !message.is_a_persons(), "{event}");
            assert!(message.ts.earlier_by(std::time::Duration::from_secs(1)).0.parse::<f64>().is_ok());
        }
    });
}

#[test]
fn defused_text_pings_nobody_and_reads_the_same() {
    let as_read = |text: &str| text.replace('\u{200b}', "").replace("&lt;", "<");
    cases(1000, |random| {
        let text = fuzz::text(random, MARKDOWN, 14);
        let defused = markdown::defuse(&text);
        for ping in ["<!channel", "<!here", "<!subteam", "<@U0BOB>"] {
            assert!(!defused.contains(ping), "{text:?} became {defused:?}");
        }
        assert_eq!(as_read(&defused), as_read(&text));
    });
}

#[test]
fn pieces_fit_a_message_and_hold_every_word_in_order() {
    cases(150, |random| {
        let mut text = String::new();
        for word in 0..random.usize(..60) {
            let times = one(random, &[1, 1, 1, 30, 900]);
            text += &format!("{}\u{e000}{word};", fuzz::text(random, MARKDOWN, 4).repeat(times));
        }
        let pieces = markdown::split(&text, markdown::LONGEST_MESSAGE);
        assert!(pieces.iter().all(|piece| piece.chars().count() <= 12_000));
        // Fences and headers are repeated, so the pieces may hold more.
        let mut sent = pieces.iter().flat_map(|piece| piece.chars());
        assert!(text.chars().filter(|c| !c.is_whitespace()).all(|wanted| sent.any(|c| c == wanted)));
    });
}

#[test]
fn quoted_text_cannot_become_markup() {
    cases(2000, |random| {
        let text = fuzz::text(random, MARKDOWN, 10);
        let fenced = markdown::fenced(&text);
        let markup = Parser::new(&fenced).filter(|event| !matches!(event, Event::Text(_)));
        assert_eq!(markup.count(), 2, "{fenced:?}");

        // Tags are left to `defuse`.
        let line = format!("a {}", markdown::literal(&text.replace('<', "")));
        let markup = Parser::new(&line).filter(|event| !matches!(event, Event::Text(_)));
        assert_eq!(markup.count(), 2, "{line:?}");
    });
}

#[rustfmt::skip]
const AROUND_SECRETS: &[&str] = &[
    "password", "PASSWORD=", "api_key: ", "token", "secret", "Bearer ", "Authorization: ", "postgres://u:", "@", "=", ": ", " ", "\n",
    "\"", "\\\"", "'", "-----BEGIN PRIVATE KEY-----\n", "-----END PRIVATE KEY-----", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "sk-", "eyJ",
    "hunter2hunter2", "--password ", "<password>", "</password>", "- name: ", "value: ", "curl -u ", "\\n", "%3D", "(", ")", ";", MARK,
];

#[test]
fn a_token_is_redacted_whatever_surrounds_it() {
    cases(5000, |random| {
        let body: String = (0..36).map(|_| random.alphanumeric()).chain("aZ19".chars()).collect();
        let prefix = one(random, &["ghp_", "sk-ant-api03-", "xoxb-12-", "github_pat_"]);
        let [before, after] = [(); 2].map(|()| fuzz::text(random, AROUND_SECRETS, 6));
        let [left, right] = [(); 2].map(|()| one(random, &[" ", "\n", "\"", "=", "é", "`"]));
        let text = format!("{before}{left}{prefix}{body}{right}{after}");
        assert!(!redact(&text).contains(&body[..12]), "{text:?}");
    });
}

#[test]
fn redaction_only_takes_away_and_is_done_after_once() {
    cases(10_000, |random| {
        let text = fuzz::text(random, AROUND_SECRETS, 10);
        let (clean, mut rest) = (redact(&text), text.as_str());
        for kept in clean.split(MARK) {
            rest = rest.split_once(kept).unwrap_or_else(|| panic!("{text:?} became {clean:?}")).1;
        }
        assert_eq!(redact(&clean), clean, "{text:?}");
    });
}

#[test]
fn a_secrets_file_gives_back_what_was_put_in_and_its_errors_quote_nothing() {
    let world = World::with_agent("");
    let team = Team::open(&world.path("tigers")).unwrap();
    cases(500, |random| {
        let value =
            fuzz::text(random, &["CANARY", "$HOME", " #", "=", "export "], 6).replace(['\n', '\r'], "");
        let quote = one(random, &["\"", "'"]);
        let value = value.replace(quote, "");
        let (lead, end) = (one(random, &["", "export ", "  "]), one(random, &["", " # why", "\r"]));
        let text = format!("# CANARY\n{lead}A={quote}{value}{quote}{end}\nB=CANARY\n");
        world.write("tigers/configs/.env", &text);
        let secrets = Secrets::in_file_of(&team).unwrap();
        assert_eq!(secrets.all().collect::<Vec<_>>(), [("A", value.as_str()), ("B", "CANARY")]);

        world.write("tigers/configs/.env", &fuzz::garbled(random, &text));
        if let Err(error) = Secrets::in_file_of(&team) {
            assert!(error.message.contains(".env:") && !error.to_string().contains("CANARY"), "{error}");
        }
    });
}

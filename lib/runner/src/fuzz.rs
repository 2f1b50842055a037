//! Random replies, for the line that steers a task.

use th_testkit::fuzz::{self, cases, one};

use crate::directive::{Directive, of};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "TH: done", "TH: ask", "TH: blocked ", "TH: revise", "TH", "th:", "done", "**", "`", "_", "\n", " ", "—", "not ", ".",
];

#[test]
fn whatever_comes_before_it_the_last_line_decides() {
    cases(3000, |random| {
        let (dress, end) = (one(random, &["", "**", "`", "_", "**`"]), one(random, &["", "\n", " \r\n\n"]));
        let why = format!("why{}?", fuzz::text(random, PIECES, 4).replace('\n', " "));
        let (said, expected) = match random.u8(..5) {
            0 => ("Done".into(), Directive::Done),
            1 => ("continue".into(), Directive::Continue),
            2 => (format!("ASK {why}"), Directive::Ask(&why)),
            3 => (format!("blocked: {why}"), Directive::Blocked(&why)),
            _ => (format!("revise — {why}"), Directive::Revise(&why)),
        };
        let undress: String = dress.chars().rev().collect();
        let reply = format!("{}\n{dress}TH: {said}{undress}{end}", fuzz::text(random, PIECES, 10));
        assert_eq!(of(&reply), expected, "{reply:?}");
    });
}

#[test]
fn only_those_two_words_mean_done_and_a_reason_is_never_empty() {
    cases(10_000, |random| {
        let reply = fuzz::text(random, PIECES, 6);
        let last = reply.trim_end().rsplit('\n').next().unwrap().to_lowercase();
        let letters: String = last.chars().filter(|c| c.is_alphanumeric()).collect();
        match of(&reply) {
            Directive::Done => assert_eq!(letters, "thdone", "{reply:?}"),
            Directive::Ask(why) | Directive::Blocked(why) | Directive::Revise(why) => {
                assert!(letters.starts_with("th") && !why.trim().is_empty(), "{reply:?}");
            }
            Directive::Continue => {}
        }
    });
}

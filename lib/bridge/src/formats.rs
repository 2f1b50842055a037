//! The inboxes that earlier versions wrote. The other stores are opened in `tests/breaking`.

use th_team::Team;
use th_testkit::formats::{sets, unpacked};

use crate::inbox::Inbox;

#[test]
fn an_earlier_inbox_still_holds_its_message() {
    for set in sets() {
        let world = unpacked(&set);
        let inbox = Inbox::open(&Team::open(&world.path("tigers")).unwrap()).unwrap();
        let [entry] = &inbox.unanswered().unwrap()[..] else { panic!("{set:?} has one message") };
        assert_eq!((entry.message.text.as_str(), entry.message.user.as_str()), ("Are you there?", "U0ALICE"));
        assert!(inbox.first_start < entry.message.ts);
        assert!(inbox.admit(vec![(entry.message.clone(), true)]).unwrap().is_empty());
        inbox.thread_of(&entry.message).unwrap();
        inbox.mark_answered(&[&entry.message]).unwrap();
        assert!(inbox.unanswered().unwrap().is_empty());
    }
}

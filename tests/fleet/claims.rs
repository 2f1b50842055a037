//! What a drive's claim locks on the server.

use th_journal::{Claimant, Journal, LEASE_TERM, Wanted};
use th_team::Team;

use crate::{server, team};

#[test]
#[ignore = "needs PostgreSQL"]
fn one_drives_claim_does_not_wait_for_anothers() {
    let (_server, url) = server();
    let world = team(&url, "", "");
    let ids = ["a", "b", "c"].map(|title| world.new_task(title));
    let team = Team::open(&world.path("tigers")).unwrap();
    let [ours, theirs] = [(); 2].map(|()| Journal::at(&team, &url).unwrap());
    let claim = |journal: &Journal, admit: &dyn Fn() -> bool| {
        let claimant = Claimant::Runner { holder: "h", term: LEASE_TERM };
        journal.claim(Wanted::NextGivenPauses(&team.settings.limits, &|_, _, _| admit()), claimant).unwrap()
    };
    // Ours asks twice: as it looks, and in the middle of its write.
    let task = claim(&ours, &|| claim(&theirs, &|| true).is_some());
    assert_eq!(task.unwrap().id, ids[2]);
}

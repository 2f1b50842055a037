//! The journals that earlier versions left on a server.

use serde_json::json;
use th_testkit::formats::{sets, unpacked};
use th_testkit::postgres::psql;

#[test]
#[ignore = "needs PostgreSQL"]
fn an_earlier_journal_opens_whole_and_takes_more() {
    for set in sets() {
        let ((_server, url), mut world) = (crate::server(), unpacked(&set));
        let on_sqlite = world.sh("th-journal dump").ok().records();
        psql(&url, &std::fs::read_to_string(set.join("postgres.sql")).unwrap());
        world.use_database(&url);
        world.settings("");
        assert_eq!(world.sh("th-journal dump").ok().records(), on_sqlite);
        let id = world.new_task("Next");
        let shown = world.sh(&format!("th-journal cancel {id} > /dev/null && th-journal show {id}")).ok();
        assert_eq!(shown.column("event", "kind"), json!(["created", "cancelled"]));
        world.sh("th-journal status").ok();
    }
}

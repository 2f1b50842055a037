//! What the gate adds to its checks.

use th_testkit::World;

use crate::report::{Report, Target, median, run};

pub fn overhead(report: &mut Report) {
    let time = |world: &World| {
        median((0..11).map(|_| run(world.command("th-gate").args(["check", "-C", "shop"])).0))
    };
    let world = World::bare();
    world.commit(&[("th-gate.yaml", "checks: [{run: exit 0}]")]);
    report.row("`th-gate check` of an empty check, 2 files", time(&world), "ms", Target::None);
    (0..10_000).for_each(|n| world.write(&format!("shop/d{}/f{n}", n % 100), &n.to_string()));
    // Git rereads files that are as new as its index.
    world.sh("find shop/d* -exec touch -d yesterday {} +").ok();
    world.commit(&[]);
    world.write("shop/answer", "42\n");
    report.row("The same, 10,000 files", time(&world), "ms", Target::Under(50.0));

    let world = World::bare();
    let case = |n| {
        format!(
            "<testcase classname=\"shop.tests.Cart{}\" name=\"test_case_{n}\" time=\"0.001\"/>\n",
            n % 997
        )
    };
    world.write("big.xml", &format!("<testsuite>{}</testsuite>", (0..100_000).map(case).collect::<String>()));
    world.commit(&[
        (".gitignore", "r.xml"),
        ("th-gate.yaml", "checks: [{run: cp $W/big.xml r.xml, junit: r.xml}]"),
    ]);
    report.row("The same, with a report of 100,000 cases", time(&world), "ms", Target::Under(200.0));
    world.write("shop/answer", "42\n");
    report.row("The same, compared with the base's 100,000", time(&world), "ms", Target::None);
}

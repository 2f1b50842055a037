//! The journal on a real PostgreSQL server, shared by several hosts. They need the server's programs, and
//! `hosts` needs root; `.ci/run` runs them.

mod claims;
mod formats;
mod hosts;
mod server;
mod travel;

use th_testkit::World;
use th_testkit::postgres::Postgres;

/// A team on `url` whose project has the bare remote `$W/remote.git`.
fn team(url: &str, script: &str, settings: &str) -> World {
    let mut world = World::with_agent(script);
    world.use_database(url);
    world.settings(&format!("remote: origin\n{settings}"));
    world.sh("cd $W; git clone -q --bare shop remote.git; git -C shop remote add origin $W/remote.git").ok();
    world
}

/// Sets up another host: its own home, team folder and clone. Returns the start of a shell line that runs there.
fn host(world: &World, name: &str) -> String {
    let home = format!("$W/{name}");
    world.sh(&format!("mkdir {home}; cd {home}; git clone -q $W/remote.git shop; mkdir tigers; cp -r $W/tigers/configs tigers")).ok();
    format!("cd {home}/tigers; export HOME={home} HOST={name};")
}

fn on_remote(world: &World, args: &str) -> String {
    world.sh(&format!("git -C $W/remote.git {args}")).ok().stdout.trim().into()
}

fn server() -> (Postgres, String) {
    let server = Postgres::start("");
    let url = server.url("127.0.0.1");
    (server, url)
}

//! A world whose owner is an ordinary user with a service manager, and has th installed in an odd place.

use th_testkit::{Ran, Running, World, repository, wait_until};

pub const FLEET: &str = "opt/t h%n$HOME";

pub struct Manager<'a> {
    world: &'a World,
    cgroup: String,
    systemd: Running,
}

impl Manager<'_> {
    /// Our tools and these npm `packages` are copied, because that user may not be able to read where they are.
    pub fn start<'a>(world: &'a World, packages: &[&str]) -> Manager<'a> {
        let log = world.path("units.log").display().to_string();
        let no_journal = format!("[Service]\nStandardOutput=append:{log}\nRestartSec=100ms\n");
        world.write("home/.config/systemd/user/th-.service.d/test.conf", &no_journal);
        let install = format!(
            r#"cd $W; mkdir -p '{FLEET}' opt/node_modules; mkdir -m 700 run
            for tool in '{}'/tools/*; do cp "$(command -v "${{tool##*/}}")" '{FLEET}'; done
            for package in .bin {}; do cp -a "$(dirname "$(command -v claude)")/../$package" opt/node_modules; done
            chown -R 65534:65534 $W"#,
            repository().display(),
            packages.join(" "),
        );
        world.sh(&install).ok();
        let cgroup = world
            .sh("echo $(findmnt -nt cgroup2 -o TARGET | head -n 1)/th-${W##*/}")
            .ok()
            .stdout
            .trim()
            .to_owned();
        let script = repository().join("tests/services/user-manager");
        let systemd = world.start(&format!("XDG_RUNTIME_DIR=$W/run exec '{}' {cgroup}", script.display()));
        let manager = Manager { world, cgroup, systemd };
        wait_until("systemd is up", || {
            manager.sh("systemctl --user is-active default.target").status == Some(0)
        });
        manager
    }

    /// Runs a line as in that user's login shell.
    pub fn sh(&self, line: &str) -> Ran {
        let line = format!("'{}'", line.replace('\'', r"'\''"));
        self.world.sh(&format!(
            r#"XDG_RUNTIME_DIR=$W/run exec setpriv --reuid 65534 --regid 65534 --clear-groups \
            env PATH="$W"/'{FLEET}':$W/opt/node_modules/.bin:/usr/bin sh -c {line}"#
        ))
    }

    pub fn property(&self, unit: &str, name: &str) -> String {
        self.sh(&format!("systemctl --user show --value -p {name} '{unit}'")).ok().stdout.trim().into()
    }

    /// Sends a daemon a signal, and waits until another runs in its place.
    pub fn outlives(&self, unit: &str, signal: &str) {
        let old = self.property(unit, "MainPID");
        self.sh(&format!("kill -{signal} {old}")).ok();
        wait_until(&format!("{unit} is back"), || {
            ![old.as_str(), "0"].contains(&&*self.property(unit, "MainPID"))
                && self.property(unit, "ActiveState") == "active"
        });
    }
}

impl Drop for Manager<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}{}", self.systemd.stderr(), self.world.sh("tail -n 40 $W/units.log").stdout);
        }
        let cgroup = &self.cgroup;
        self.world.sh(&format!("echo 1 > {cgroup}/cgroup.kill"));
        wait_until("the cgroup is gone", || {
            self.world
                .sh(&format!("[ ! -d {cgroup} ] || find {cgroup} -depth -type d -exec rmdir {{}} +"))
                .status
                == Some(0)
        });
    }
}

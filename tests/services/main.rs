//! `th-init units`, and the units under a real `systemd --user`. Those tests need root, systemd, the mock
//! Slack and Claude Code; `.ci/run` runs `tests/isolated cargo test --test services -- --ignored`.

mod files;
mod manager;
mod running;

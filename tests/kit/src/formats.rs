//! The stores in `tests/formats`, as earlier versions of th wrote them.

use std::path::{Path, PathBuf};

use crate::{World, repository};

/// Each set's folder, the oldest first.
pub fn sets() -> Vec<PathBuf> {
    let set = |number: u32| repository().join(format!("tests/formats/{number}"));
    let all: Vec<PathBuf> = (1..).map(set).take_while(|dir| dir.is_dir()).collect();
    assert!(!all.is_empty());
    all
}

/// A world with a set's team, project and worktree. `$SET` names the set's folder.
pub fn unpacked(set: &Path) -> World {
    let mut world = World::bare();
    world.set_env("SET", set.to_str().unwrap());
    world.sh(r#"rm -rf shop && tar xzf "$SET/world.tar.gz" --no-same-owner"#).ok();
    world.git("worktree repair ../home/.local/state/th/tasks/*/shop");
    world
}

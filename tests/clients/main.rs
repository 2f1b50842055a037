//! The real Claude Code, Codex and OpenCode against a scripted model. `.ci/run` installs them and runs
//! `tests/isolated cargo test --test clients -- --ignored`.

mod confinement;
mod conversation;
mod dependencies;
mod failures;
mod hook;
mod learning;
mod manual;
mod memory;
mod workflows;

/// Makes each named function of a vendor into three tests.
macro_rules! for_each_vendor {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            $crate::for_each_vendor!(@tests $name: claude codex opencode);
        })*
    };
    (@tests $name:ident: $($vendor:ident)*) => {
        $(
            #[test]
            #[ignore = "needs the real CLI"]
            fn $vendor() {
                super::$name(stringify!($vendor));
            }
        )*
    };
}
pub(crate) use for_each_vendor;

const DONE: &str = "TH: done";

//! Workflows: graphs of steps, and the walk through one.
//!
//! A graph that [`Graph::checked`] accepts always ends: each step has a route to the end, and each cycle
//! has a cap. Nothing here knows about tasks or agents, and only `library` reads files.

mod draw;
mod graph;
mod library;
mod validate;
mod walk;

pub use draw::Drawing;
pub use graph::{END, Graph, Product, Step};
pub use library::{Source, built_in, find, names};
pub use walk::{Scope, Verdict, Walk};

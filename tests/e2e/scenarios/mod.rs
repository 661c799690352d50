//! What operations do, each case as a graph, an action and its right result.

mod cancel;
mod destroy;
mod refresh;
mod secrets;
mod update;

//! Pulumi programs and OpenTofu modules as units, on the real tools.

mod example;
mod homes;
mod pulumi;
mod shared_states;
pub(crate) mod seeing;
mod sources;
mod tofu;
mod tofu_stops;
mod wrap;

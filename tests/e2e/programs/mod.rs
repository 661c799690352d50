//! Pulumi programs and OpenTofu modules as units, on the real tools.

mod commands;
mod example;
mod homes;
mod pulumi;
mod pulumi_as_itself;
pub(crate) mod seeing;
mod shared_states;
mod sources;
mod tofu;
mod tofu_stops;
mod values;
mod wrap;

//! Pulumi programs and OpenTofu modules as units, on the real tools.

mod pulumi;
mod tofu;
mod tofu_stops;

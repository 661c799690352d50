//! What operations do, each case as a graph, an action and its right result.

mod cancel;
mod containment;
mod destroy;
mod encoded_secrets;
mod moves;
mod names;
mod notes;
mod ownership;
mod preflight;
mod protection;
mod records;
mod refresh;
mod replace;
mod secrets;
mod update;

//! What operations do, each case as a graph, an action and its right result.

mod cancel;
mod destroy;
mod encoded_secrets;
mod moves;
mod ownership;
mod protection;
mod refresh;
mod replace;
mod secrets;
mod update;

//! The scenarios that need the binary, a shell or a plugin. All others run in process, in `backend/src/scenarios`.

mod cancel;
mod containment;
mod former_types;
mod names;
mod notes;
mod ownership;
mod preflight;
mod records;
mod refresh;
mod renewal;
mod rollouts;
mod secrets;
mod side_by_side;
mod update;

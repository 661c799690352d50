//! The scenarios that need the binary, a shell or a plugin. All others run in process, in `backend/src/scenarios`.

mod cancel;
mod containment;
mod names;
mod notes;
mod ownership;
mod preflight;
mod records;
mod refresh;
mod secrets;
mod update;

//! All that spans projects: the manager of their operators, access, backups, the identity, schedules and notices.

pub(crate) mod access;
mod backup;
mod health;
mod identity;
mod interruptions;
mod manager;
pub(crate) mod monitor;
pub(crate) mod moves;
mod overview;
mod pasted;
mod plugins;
mod remote_jobs;
mod renewals;
mod retention;
mod scheduled_actions;
mod scheduler;
mod terminals;

pub use self::manager::OperatorManager;
pub(crate) use self::scheduler::Scheduler;
pub(crate) use self::terminals::OPEN_TERMINAL;

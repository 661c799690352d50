//! An instance's `schedule`: the actions that a server runs by itself, each with its cron line.

use std::str::FromStr;

use jiff::{Timestamp, tz::TimeZone};

use super::{Component, FieldError};
use crate::{Instance, ProblemKind, blueprint::field};

/// A cron line. It may have a first field for the seconds.
#[derive(Clone, Debug)]
pub struct Cron(croner::Cron);

impl FromStr for Cron {
    type Err = String;

    fn from_str(line: &str) -> Result<Cron, String> {
        let wrong = |error| format!("`{line}` is not a cron line such as `0 3 * * *`: {error}");
        let cron = line.parse::<croner::Cron>().map(Cron).map_err(wrong)?;
        cron.next_after(Timestamp::UNIX_EPOCH).map(|_| cron).ok_or_else(|| format!("no day has the time `{line}`"))
    }
}

impl Cron {
    /// Its first time after `time`, in this machine's time zone.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(time.as_second()).ok()?;
        let next = self.0.find_next_occurrence(&whole_second.to_zoned_datetime(TimeZone::system()), false);
        next.ok().map(|next| next.timestamp())
    }
}

impl Component {
    pub(super) fn check_schedule(&self, instance: &Instance, faults: &mut Vec<FieldError>) {
        for (name, line) in &instance.schedule {
            let unattended = self.action(name).and_then(|action| match action.needs_person() {
                Some(cause) => Err(format!("`{name}` cannot run on a schedule: {cause}")),
                None => Ok(()),
            });
            for cause in [unattended.err(), line.parse::<Cron>().err()].into_iter().flatten() {
                faults.push(FieldError::new(ProblemKind::BadArg, field(&["schedule", name]), cause));
            }
        }
    }
}

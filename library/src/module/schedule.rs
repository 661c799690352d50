//! An instance's `schedule`: the actions that a server runs by itself, each with its cron line.

use std::str::FromStr;

use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::{Timestamp, tz::TimeZone};

use super::{Component, FieldError};
use crate::{Instance, ProblemKind, blueprint::field};

/// A cron line. It may have a first field for the seconds.
#[derive(Clone, Debug)]
pub struct Cron(croner::Cron);

impl FromStr for Cron {
    type Err = String;

    fn from_str(line: &str) -> Result<Cron, String> {
        let wrong = |_| {
            format!(
                "`{line}` is not a cron line such as `0 3 * * *` or `@daily`; its fields are the minute (0-59), the hour \
                 (0-23), the day (1-31), the month (1-12) and the weekday (0-7), and the second may go first"
            )
        };
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(line).map(Cron).map_err(wrong)?;
        cron.next_after(Timestamp::UNIX_EPOCH).map(|_| cron).ok_or_else(|| format!("no day has the time `{line}`"))
    }
}

impl Cron {
    /// Its first time after `time`, in this machine's time zone.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.next_in(TimeZone::system(), time)
    }

    fn next_in(&self, zone: TimeZone, time: Timestamp) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(time.as_second()).ok()?;
        let next = self.0.find_next_occurrence(&whole_second.to_zoned_datetime(zone), false);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_time_runs_once_on_a_day_that_skips_or_repeats_its_hour() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let cron: Cron = "0 2,14 * * *".parse().unwrap();
        let runs = |from: &str| {
            let next = |time: &Timestamp| cron.next_in(zone.clone(), *time);
            let times = std::iter::successors(from.parse().ok(), next).skip(1).take(2);
            times.map(|time| time.strftime("%H:%M").to_string()).collect::<Vec<_>>()
        };
        assert_eq!(runs("2027-03-27T23:00:00Z"), ["01:00", "12:00"]);
        assert_eq!(runs("2027-10-30T23:00:00Z"), ["00:00", "13:00"]);
    }
}

//! Prometheus metrics. No label's value comes from a request, so a caller cannot add series.

use std::{collections::HashMap, fmt, time::Duration};

use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use super::word;
use crate::model::{HealthTotals, OperationStatus, OperationType, Status};

type Labels = Vec<(&'static str, String)>;

const OPERATION_SECONDS: [f64; 10] = [0.1, 0.5, 2.0, 10.0, 30.0, 60.0, 180.0, 600.0, 1800.0, 3600.0];
const REQUEST_SECONDS: [f64; 6] = [0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

/// Clones share their numbers.
#[derive(Clone)]
pub(crate) struct Metrics {
    operations: Family<Labels, Counter>,
    operation_seconds: Family<Labels, Histogram>,
    running: Gauge,
    watchers: Gauge,
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    deliveries: Family<Labels, Counter>,
}

/// How many units of a project are in each state.
#[derive(Default)]
pub(crate) struct UnitCounts {
    pub statuses: HashMap<Status, i64>,
    pub drifted: i64,
    pub health: HealthTotals,
}

/// Adds one to a gauge until it is dropped.
pub(crate) struct GaugeGuard(Gauge);

impl GaugeGuard {
    fn on(gauge: &Gauge) -> GaugeGuard {
        gauge.inc();
        GaugeGuard(gauge.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Default for Metrics {
    fn default() -> Metrics {
        use OperationStatus::*;
        let metrics = Metrics {
            operations: Family::default(),
            operation_seconds: Family::new_with_constructor(|| Histogram::new(OPERATION_SECONDS)),
            running: Gauge::default(),
            watchers: Gauge::default(),
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(REQUEST_SECONDS)),
            deliveries: Family::default(),
        };
        // `increase()` misses the first failure of a series that did not start at zero.
        for kind in [
            OperationType::Update,
            OperationType::Destroy,
            OperationType::Recreate,
            OperationType::Refresh,
            OperationType::Action,
        ] {
            for outcome in [Succeeded, Failed, Cancelled, Interrupted] {
                metrics.operations.get_or_create_owned(&vec![("type", word(kind)), ("outcome", word(outcome))]);
            }
        }
        for taken in [true, false] {
            metrics.deliveries.get_or_create_owned(&delivery(taken));
        }
        metrics
    }
}

fn delivery(taken: bool) -> Labels {
    vec![("outcome", if taken { "delivered" } else { "failed" }.to_owned())]
}

impl Metrics {
    pub(super) fn operation(&self) -> GaugeGuard {
        GaugeGuard::on(&self.running)
    }

    pub(crate) fn watcher(&self) -> GaugeGuard {
        GaugeGuard::on(&self.watchers)
    }

    pub(super) fn note_operation(&self, kind: OperationType, outcome: &str, seconds: f64) {
        self.operations.get_or_create(&vec![("type", word(kind)), ("outcome", outcome.to_owned())]).inc();
        self.operation_seconds.get_or_create(&vec![("type", word(kind))]).observe(seconds);
    }

    pub(crate) fn note_request(&self, method: &'static str, route: &str, status: u16, took: Duration) {
        let labels = vec![("method", method.to_owned()), ("route", route.to_owned()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.request_seconds.get_or_create(&vec![("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    pub(super) fn note_delivery(&self, taken: bool) {
        self.deliveries.get_or_create(&delivery(taken)).inc();
    }

    /// As OpenMetrics text. `projects` are those that could be read, and `whole` says that all could.
    pub(crate) fn encode(
        &self,
        projects: &[(String, UnitCounts)],
        whole: bool,
        runners: usize,
    ) -> Result<String, fmt::Error> {
        use Status::*;
        let [units, drifted, health] = [(); 3].map(|()| Family::<Labels, Gauge>::default());
        for (project, unit_counts) in projects {
            for status in [NotCreated, Updating, Destroying, Refreshing, Created, Error] {
                let count = unit_counts.statuses.get(&status).copied().unwrap_or(0);
                units.get_or_create(&vec![("project", project.clone()), ("status", word(status))]).set(count);
            }
            drifted.get_or_create(&vec![("project", project.clone())]).set(unit_counts.drifted);
            let HealthTotals { healthy, unhealthy, unknown } = unit_counts.health;
            for (status, count) in [("healthy", healthy), ("unhealthy", unhealthy), ("unknown", unknown)] {
                let labels = vec![("project", project.clone()), ("health", status.to_owned())];
                health.get_or_create(&labels).set(count as i64);
            }
        }
        let gauge = |value| {
            let gauge: Gauge = Gauge::default();
            gauge.set(value);
            gauge
        };
        let Metrics { operations, operation_seconds, running, watchers, requests, request_seconds, deliveries } =
            self.clone();
        let mut all = Registry::with_prefix("wirebay");
        all.register("operations", "Operations that ended on this server", operations);
        all.register("operation_duration_seconds", "How long they ran", operation_seconds);
        all.register("operations_running", "Operations that this server is running", running);
        all.register("units", "Units by status", units);
        all.register("units_drifted", "Units that a refresh found changed outside", drifted);
        all.register("units_health", "Units by the result of their health checks", health);
        all.register("projects_readable", "1 if every project could be read for this scrape", gauge(whole.into()));
        all.register("watchers", "Open sockets that watch a project", watchers);
        all.register("runners_connected", "Remote runners that are connected", gauge(runners as i64));
        all.register("http_requests", "HTTP requests that were answered", requests);
        all.register("http_request_duration_seconds", "How long their answers took to start", request_seconds);
        all.register("webhook_notices", "Notices for the webhook, after their last try", deliveries);
        let mut encoded = String::new();
        text::encode(&mut encoded, &all).map(|()| encoded)
    }
}

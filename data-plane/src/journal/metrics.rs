//! The data plane's metrics. None has a label that a caller chooses.

use std::sync::LazyLock;

use mirage_backend::meter::Cost;
use mirage_transport::telemetry::has_metrics;
use opentelemetry::{KeyValue, global, metrics::Counter};

use crate::DataPlane;

struct Counters {
    requests: Counter<u64>,
    bytes: Counter<u64>,
    lookups: Counter<u64>,
    changes: Counter<u64>,
}

static COUNTERS: LazyLock<Counters> = LazyLock::new(|| {
    let counter = |name: &'static str, about: &'static str| {
        global::meter("mirage").u64_counter(name).with_description(about).build()
    };
    Counters {
        requests: counter("mirage.backend.requests", "Requests to sources"),
        bytes: counter("mirage.backend.bytes", "Bytes read from sources, and published to them"),
        lookups: counter("mirage.cache.lookups", "Blocks asked of the cache"),
        changes: counter("mirage.sync.changes", "What became of changes at a sync"),
    }
});

pub(super) fn count_cost(cost: Cost<'_>) {
    if !has_metrics() {
        return;
    }
    match cost {
        Cost::Request(source, operation) => COUNTERS.requests.add(
            1,
            &[KeyValue::new("source", source), KeyValue::new("operation", operation.to_owned())],
        ),
        Cost::Read(size) => COUNTERS.bytes.add(size, &[KeyValue::new("direction", "read")]),
        Cost::Written(size) => COUNTERS.bytes.add(size, &[KeyValue::new("direction", "written")]),
        Cost::Hit => COUNTERS.lookups.add(1, &[KeyValue::new("result", "hit")]),
        Cost::Miss => COUNTERS.lookups.add(1, &[KeyValue::new("result", "miss")]),
    }
}

pub(super) fn count_change(outcome: &'static str) {
    if has_metrics() {
        COUNTERS.changes.add(1, &[KeyValue::new("outcome", outcome)]);
    }
}

impl DataPlane {
    /// Reports the gauges whenever metrics are collected, for as long as the process lives.
    pub(crate) fn report_gauges(&self) {
        if !has_metrics() {
            return;
        }
        let (meter, cache) = (global::meter("mirage"), self.cache.clone());
        let used = meter.u64_observable_gauge("mirage.cache.bytes");
        used.with_description("Bytes in this replica's cache")
            .with_callback(move |gauge| {
                let cache = cache.overview();
                gauge.observe(cache.memory_used, &[KeyValue::new("tier", "memory")]);
                gauge.observe(cache.disk_used, &[KeyValue::new("tier", "disk")]);
            })
            .build();
        let staged = "SELECT CAST(coalesce(sum(bytes), 0) AS BIGINT) FROM workspaces JOIN branches ON branches.id = branch";
        for (name, about, statement) in [
            ("mirage.staged.bytes", "Bytes staged in the store", staged),
            ("mirage.workspaces", "Workspaces in the store", "SELECT count(*) FROM workspaces"),
            (
                "mirage.conflicts",
                "Paths in conflict in the store",
                "SELECT count(*) FROM conflicts",
            ),
        ] {
            let (store, gauge) = (self.store.clone(), meter.u64_observable_gauge(name));
            gauge
                .with_description(about)
                .with_callback(move |gauge| match store.read(|sql| sql.row(statement, &[])) {
                    Ok(value) => gauge.observe(value.unwrap_or(0), &[]),
                    Err(error) => tracing::warn!(name, %error, "a gauge was not read"),
                })
                .build();
        }
    }
}

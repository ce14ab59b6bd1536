//! The data plane's metrics. None has a label that a caller chooses.

use std::sync::LazyLock;

use mirage_backend::meter::Cost;
use mirage_transport::telemetry::has_metrics;
use mirage_types::CacheOverview;
use opentelemetry::{KeyValue, global, metrics::Counter};

use crate::store::{Store, Totals};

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

/// Reports the gauges whenever metrics are collected, for as long as the process lives.
pub(crate) fn report_gauges(
    store: &Store,
    cache: impl Fn() -> CacheOverview + Send + Sync + 'static,
) {
    if !has_metrics() {
        return;
    }
    let meter = global::meter("mirage");
    meter
        .u64_observable_gauge("mirage.cache.bytes")
        .with_description("Bytes in this replica's cache")
        .with_callback(move |gauge| {
            let cache = cache();
            gauge.observe(cache.memory_used, &[KeyValue::new("tier", "memory")]);
            gauge.observe(cache.disk_used, &[KeyValue::new("tier", "disk")]);
        })
        .build();
    let report = |name: &'static str, about: &'static str, pick: fn(Totals) -> u64| {
        let store = store.clone();
        meter
            .u64_observable_gauge(name)
            .with_description(about)
            .with_callback(move |gauge| match store.totals() {
                Ok(totals) => gauge.observe(pick(totals), &[]),
                Err(error) => tracing::warn!(name, %error, "a gauge was not read"),
            })
            .build();
    };
    report("mirage.staged.bytes", "Bytes staged in the store", |totals| totals.staged_bytes);
    report("mirage.workspaces", "Workspaces in the store", |totals| totals.workspaces);
    report("mirage.conflicts", "Paths in conflict in the store", |totals| totals.conflicts);
}

//! The five sets of the comparison with peers. See `docs/benchmark.md`.

mod growth;
mod local;
mod minio;
mod small;
mod warm;
mod workloads;

pub use growth::growth;
pub use local::local;
pub use minio::minio;
pub use small::small;
pub use warm::warm;
pub use workloads::workload_names;

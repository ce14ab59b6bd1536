//! The servers on a network: TLS, many replicas, starting and stopping, and the Helm chart.

mod balancing;
mod chart;
pub mod cluster;
mod lifecycle;
mod rig;
mod tls;

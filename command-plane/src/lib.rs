//! Runs scripts by calling the data plane.

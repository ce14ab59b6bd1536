//! Seeded generators of scripts for the differential tests. Each script runs in a copy of the fixture.

pub mod awk;

//! Seeded generators of scripts for the differential tests. Each script runs in a copy of the fixture.

pub mod awk;
pub mod cut;
pub mod diff;
pub mod find;
pub mod grep;
pub mod printf;
pub mod sed;
pub mod shell;
pub mod sort;
pub mod tr;
mod words;

//! The `sql` command, on Apache DataFusion.
//!
//! | Module | Job |
//! |---|---|
//! | `command` | the flags, in the script's own process. All the rest runs in a worker. |
//! | `statement` | the query's text: its tables, its parameters, and the case of its names |
//! | `refusals` | what the engine would take, and answer wrongly |
//! | `run` | opening the tables, running the query, and running it again in another way |
//! | `engine`, `memory` | the engine's settings and threads, and its operators' shares of the memory |
//! | `arithmetic` | division, averages and overflow, where the engine's own would surprise |
//! | `provider`, `pruning`, `pushdown`, `scan`, `sieve` | a table as the engine sees it |
//! | `results`, `failure` | the engine's batches and errors as ours |
//!
//! The engine has no store of objects, no catalog of files and no statement but a query. Its tables are
//! those of `mirage-tables`, which read through the script's files. So it cannot reach anything else.

mod arithmetic;
mod command;
mod engine;
mod failure;
mod memory;
mod provider;
mod pruning;
mod pushdown;
mod refusals;
mod results;
mod run;
mod scan;
mod sieve;
mod statement;

pub use command::COMMAND;
pub use run::QUERYING;

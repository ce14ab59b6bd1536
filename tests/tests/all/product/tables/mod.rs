//! Tables and documents: their views, `table` and `sql`.

mod csv;
mod datasets;
mod documents;
mod fetching;
mod formats;
mod parquet;
mod query;
mod shelf;
mod sql;
mod sql_limits;
mod sql_sources;
mod views;

//! CSV and Parquet files as text.

mod csv;
mod fetching;
mod parquet;
mod query;
mod shelf;
mod views;

//! CSV and Parquet files as text.

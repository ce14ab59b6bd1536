//! `mirage mcp`, in plain JSON-RPC and with the official Python client.

pub mod agent;
mod publishing;
mod python;
mod tools;

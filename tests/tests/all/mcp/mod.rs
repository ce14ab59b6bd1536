//! `mirage mcp`, in plain JSON-RPC and with the official Python client.

mod agent;
mod python;
mod tools;

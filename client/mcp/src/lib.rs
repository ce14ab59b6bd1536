//! A workspace as a set of MCP tools.

//! The mirage.v1 gRPC API.

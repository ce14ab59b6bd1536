//! The gRPC services. A handler only converts and delegates.

mod access;
mod author;
mod call;
mod changes;
mod extensions;
mod files;
mod history;
mod journal;
mod sessions;
mod streams;
mod workspaces;

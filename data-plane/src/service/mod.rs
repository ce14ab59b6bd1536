//! The gRPC services. A handler only converts and delegates, and `rpcs` says who may call it.

mod access;
mod call;
mod changes;
mod extensions;
mod files;
mod gate;
mod history;
mod journal;
mod mutations;
mod pages;
mod rpcs;
mod server;
mod sessions;
mod streams;
mod tools;
mod workspaces;

pub(crate) use server::Service;

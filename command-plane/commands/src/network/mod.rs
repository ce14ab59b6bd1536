//! Requests to hosts that the operator allows.
//!
//! Every request, a redirected one too, passes the [guard](mirage_runtime::Guard) twice: with the name before it is looked up,
//! and with each address that the name has. The connection then goes to those addresses and no other.

mod curl;
mod curl_request;
mod form;
mod route;
mod transfer;
mod wget;
mod write_out;

use mirage_runtime::Command;

pub(crate) static COMMANDS: &[&Command] = &[&curl::CURL, &wget::WGET];

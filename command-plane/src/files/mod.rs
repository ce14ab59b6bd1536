//! A workspace in the data plane, as the blocking filesystem that scripts use.
//!
//! A call to the data plane costs far more than a builtin does. So what a script writes through its
//! descriptors waits in a `queue`, and is stored in few commits, but always before anything outside could
//! learn of it. `foresight` says which opens are sure enough to succeed that they can wait too, and
//! `recall` answers a loop's `stat` calls from the listing that it runs over.

mod allowed;
mod borrowing;
mod changes;
mod descriptor;
mod foresight;
mod held;
mod knowledge;
mod lent;
mod outgoing;
mod queue;
mod reading;
mod recall;
mod remote;
mod waiting;
mod whole;

pub(crate) use allowed::Allowed;
pub(crate) use queue::Queue;
pub(crate) use remote::Remote;
pub(crate) use waiting::wait;

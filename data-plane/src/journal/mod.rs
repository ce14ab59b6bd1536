//! The journal: who did what, and what it cost.

mod running;

//! The review page, and the comparison of tables and documents that it shares with `mirage diff`.
//!
//! The server is a client of the planes, and keeps nothing of a review: what a person has approved is
//! in their browser until they publish it. So any replica can answer any request.
//!
//! | Module | Job |
//! |---|---|
//! | `server` | listens, and puts the others together |
//! | `guard` | refuses other hosts and origins, and sets the content policy |
//! | `sign_in` | finds out whose credential a request is made with |
//! | `assets` | the page's own files, from `assets/` |
//! | `api` | what the page calls |
//! | `images` | reads a file that is a raster image |

mod api;
mod assets;
mod guard;
mod images;
mod server;
mod sign_in;

pub use guard::Origin;
pub use server::{Server, Settings};
pub use sign_in::SignIn;

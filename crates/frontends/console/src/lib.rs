//! The web console. It is a client of the server's own API, as the principal who signed in, so it
//! has no rule of its own and can show nothing that a call could not.

mod assets;
mod context;
mod form;
mod frontend;
mod json;
mod link;
mod pages;
mod routes;
mod session;

pub use frontend::{Api, Console, ConsoleSettings};

/// Where the console is served.
pub const ROOT: &str = "/console";

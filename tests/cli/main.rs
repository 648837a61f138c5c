//! The `heddle` command as its users meet it.

mod bad_input;
mod failures;
mod hardware;
mod jobs;
mod programs;
mod prove;
mod support;

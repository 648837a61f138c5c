//! The compiler's code, run on the golden model: against silicon, and against PTX's definitions.

mod behaviour;
mod forms;
mod random;
mod recorded;
mod support;

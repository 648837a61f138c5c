//! The compiler's code, run on the golden model: against silicon, and against PTX's definitions.

mod approximate;
mod behaviour;
mod calls;
mod pointers;
mod recorded;
mod rounding;
mod rows;
mod support;

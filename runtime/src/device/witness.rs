//! Following a device's launches from outside the program that makes them.

use std::path::PathBuf;
use std::sync::Arc;

use heddle_isa::{Kernel, Symbol};

use super::{Pointer, Report, Shape};
use crate::{ElementType, Error, Launch, Memory};

/// Is told of each launch, on the thread that makes it. The launch waits meanwhile.
pub trait Witness: Send {
    /// A job has allocated a buffer of so many elements.
    fn name(&mut self, _name: &str, _start: Pointer, _elements: (ElementType, u64)) {}

    /// The engine is about to start.
    fn begin(&mut self, launch: &Begun, memory: &Memory);

    /// The launch has ended.
    fn end(&mut self, _result: &Result<Report, Error>) {}
}

/// A launch, as the user knows it and as the engine gets it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Begun {
    /// How many launches the device made before it, those on a stand-in included.
    pub number: usize,
    /// Its machine code.
    pub kernel: Arc<Kernel>,
    /// What messages call the kernel's module.
    pub path: PathBuf,
    /// Its grid and its block.
    pub shape: Shape,
    /// The module's `__device__` and `__constant__` variables, and their addresses.
    pub variables: Vec<(Symbol, Pointer)>,
    /// The launch registers.
    pub launch: Launch,
    /// Whether shared memory lends to the L1, on a machine where it can.
    pub large_l1: Option<bool>,
    /// Its limit.
    pub max_cycles: u64,
}

//! A board with no hardware: the shell's Verilog under Verilator, behind a pseudo-terminal.

mod circuit;
pub(crate) mod sdram_chip;
#[cfg(all(test, unix))]
mod tests;

use std::io::{self, ErrorKind};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use heddle_hdl::Design;
use heddle_runtime::EngineError;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serialport::SerialPort;

use self::circuit::Circuit;
use crate::System;

/// The cycles between two looks at the terminal.
const SLICE_CYCLES: usize = 256;

/// Faults on a serial line, in both directions.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Noise {
    /// One byte in so many is hit: half of those are dropped, and the rest corrupted.
    pub one_in: NonZeroU32,
    /// The seed that chooses them.
    pub seed: u64,
}

impl Noise {
    /// So much noise, from this seed.
    pub fn new(one_in: NonZeroU32, seed: u64) -> Self {
        Self { one_in, seed }
    }
}

/// A simulated board, which runs on a thread of its own until it is dropped.
pub struct VirtualBoard {
    port: PathBuf,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<(), EngineError>>>,
    /// The terminal would hang up whenever no host had this end open.
    _host_end: Box<dyn SerialPort>,
}

impl VirtualBoard {
    /// Builds `system` around `gpu`, unless that Verilog was built before, and starts it.
    pub fn start(system: &System, gpu: &Design, noise: Option<Noise>) -> Result<Self, EngineError> {
        let [board_end, host_end] = pseudo_terminal().map_err(terminal_failure)?;
        let circuit =
            Circuit::new(system, gpu).map_err(|error| EngineError::Host(error.to_string()))?;
        let stopping = Arc::new(AtomicBool::new(false));
        let thread = thread::spawn({
            let stopping = Arc::clone(&stopping);
            move || serve(circuit, board_end, noise, &stopping)
        });
        let port = host_end.name().unwrap_or_default().into();
        Ok(Self { port, stopping, thread: Some(thread), _host_end: host_end })
    }

    /// The serial port to open.
    pub fn port(&self) -> &Path {
        &self.port
    }

    /// Waits for as long as the board runs, and says why it stopped: an assertion of the GPU's
    /// failed, or the SDRAM's timing was broken.
    pub fn wait(mut self) -> Result<(), EngineError> {
        let joined = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Stops it, and says whether it had already failed.
    pub fn stop(self) -> Result<(), EngineError> {
        self.stopping.store(true, Ordering::Relaxed);
        self.wait()
    }
}

impl Drop for VirtualBoard {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::Relaxed);
    }
}

#[cfg(unix)]
pub(crate) fn pseudo_terminal() -> io::Result<[Box<dyn SerialPort>; 2]> {
    let (board_end, host_end) = serialport::TTYPort::pair()?;
    Ok([Box::new(board_end), Box::new(host_end)])
}

#[cfg(not(unix))]
pub(crate) fn pseudo_terminal() -> io::Result<[Box<dyn SerialPort>; 2]> {
    Err(io::Error::other("this system has none"))
}

fn terminal_failure(error: impl std::fmt::Display) -> EngineError {
    EngineError::Host(format!("a virtual board needs a pseudo-terminal: {error}"))
}

fn serve(
    mut circuit: Circuit,
    mut terminal: Box<dyn SerialPort>,
    noise: Option<Noise>,
    stopping: &AtomicBool,
) -> Result<(), EngineError> {
    let mut random = ChaCha8Rng::seed_from_u64(noise.map_or(0, |noise| noise.seed));
    let mut cross = |byte: u8| match noise {
        Some(noise) if random.random_ratio(1, noise.one_in.get()) => {
            random.random::<bool>().then(|| byte ^ random.random_range(1..=u8::MAX))
        }
        _ => Some(byte),
    };
    // A host that is silent, or that does not read, is no failure of the board's.
    let patiently = |result: io::Result<usize>| match result {
        Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => Ok(0),
        result => result.map_err(terminal_failure),
    };

    let (mut cycle, mut was_busy) = (0, true);
    while !stopping.load(Ordering::Relaxed) {
        // Time stands still while the board has nothing to do.
        if !was_busy || terminal.bytes_to_read().map_err(terminal_failure)? > 0 {
            let mut bytes = [0; 4096];
            let count = patiently(terminal.read(&mut bytes))?;
            if count == 0 {
                continue;
            }
            bytes[..count]
                .iter()
                .filter_map(|&byte| cross(byte))
                .for_each(|byte| circuit.send(byte));
        }
        let mut reply = Vec::new();
        was_busy = circuit.is_busy();
        for _ in 0..SLICE_CYCLES {
            let byte =
                circuit.cycle().map_err(|message| EngineError::Hardware { cycle, message })?;
            reply.extend(byte.and_then(&mut cross));
            cycle += 1;
        }
        was_busy |= circuit.is_busy() || !reply.is_empty();
        if !reply.is_empty() {
            patiently(terminal.write_all(&reply).map(|()| reply.len()))?;
        }
    }
    Ok(())
}

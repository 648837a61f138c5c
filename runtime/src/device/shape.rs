//! The shape of a launch, and whether its blocks fit a machine.

use heddle_isa::{Config, Kernel, Occupancy, Resource, WARP_SIZE, abi};

use crate::InputError;

/// What CUDA writes between `<<<` and `>>>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads a block in x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory a block.
    pub shared_bytes: u32,
}

impl Shape {
    /// The most blocks in x, y and z.
    pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 0xffff, 0xffff];

    /// One dimension, and no dynamic shared memory.
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }

    /// Threads a block.
    pub fn block_threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// Blocks in the grid.
    pub fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The blocks that an SM must hold for all to be resident at once.
    pub(crate) fn blocks_for_each_sm(&self, config: &Config) -> u32 {
        self.blocks().div_ceil(config.sms as u64).try_into().unwrap_or(u32::MAX)
    }

    /// Refuses a cooperative launch of which an SM holds too little.
    pub(crate) fn require_resident(&self, config: &Config, held: u32) -> Result<(), InputError> {
        if held >= self.blocks_for_each_sm(config) {
            return Ok(());
        }
        Err(InputError::new(format!(
            "a cooperative launch needs all its {} blocks at once, and this machine holds {}",
            self.blocks(),
            held as usize * config.sms
        )))
    }

    /// The `threadIdx` of a block's thread number `thread`.
    pub fn thread_index(&self, thread: u32) -> [u32; 3] {
        let [x, y, _] = self.block.map(|size| size.max(1));
        [thread % x, thread / x % y, thread / x / y]
    }

    /// Whether any machine could launch it.
    pub(crate) fn check(&self) -> Result<(), InputError> {
        for ((axis, size), most) in ["x", "y", "z"].into_iter().zip(self.grid).zip(Self::MAX_GRID) {
            if !(1..=most).contains(&size) {
                let message = format!("the grid's {axis} is {size}; it must be from 1 to {most}");
                return Err(InputError::new(message));
            }
        }
        if !(1..=abi::MAX_BLOCK_THREADS as u32).contains(&self.block_threads()) {
            return Err(InputError::new(format!(
                "a block of {:?} threads is impossible; it must have from 1 to {} in all",
                self.block,
                abi::MAX_BLOCK_THREADS
            )));
        }
        Ok(())
    }

    /// What an SM holds of this kernel's blocks, if it holds any.
    pub(crate) fn fit(&self, kernel: &Kernel, config: &Config) -> Result<Occupancy, InputError> {
        let threads = self.block_threads();
        let name = &kernel.name;
        if let Some(most) = kernel.max_threads.filter(|&most| threads > most) {
            return Err(InputError::new(format!(
                "kernel `{name}` limits its blocks to {most} threads, and this one has {threads}"
            )));
        }
        let (registers, most) = (kernel.registers, config.thread_registers());
        if registers > most {
            return Err(InputError::new(format!(
                "kernel `{name}` has {registers} registers a thread, and this machine can name {most}; \
                 set `register_bits` to 8, or compile it with `--max-registers {most}`"
            )));
        }
        let shared = kernel.shared_bytes.saturating_add(self.shared_bytes);
        let occupancy = config.occupancy(threads, kernel.registers, shared);
        if occupancy.blocks > 0 {
            return Ok(occupancy);
        }
        let warps = threads.div_ceil(WARP_SIZE as u32);
        let (needed, available) = match occupancy.limit {
            Resource::Warps => (format!("{warps} warp slots"), config.warps),
            Resource::Blocks => ("a block slot".to_owned(), config.blocks),
            Resource::Registers => {
                let each = kernel.registers.next_multiple_of(config.register_unit() as u32);
                let warps = warps.next_multiple_of(config.partitions as u32);
                let all = u64::from(each) * u64::from(warps) * WARP_SIZE as u64;
                (format!("{all} registers ({each} a thread)"), config.registers)
            }
            Resource::SharedMemory => {
                (format!("{shared} bytes of shared memory"), config.shared_bytes)
            }
        };
        Err(InputError::new(format!(
            "a block of kernel `{name}` does not fit: its {threads} threads need {needed}, and the \
             SM has {available}; use a smaller block, or raise `{}` in the configuration",
            occupancy.limit.key()
        )))
    }
}

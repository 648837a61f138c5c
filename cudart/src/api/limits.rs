//! `cudaDeviceSetLimit`, and the other settings of the whole device.

use heddle_compiler::MAX_STACK_BYTES;
use heddle_runtime::Device;

use super::{Called, Code, Runtime, require};

/// The values of `cudaLimit`.
const STACK: u32 = 0;
const OUTPUT: u32 = 1;
const HEAP: u32 = 2;
const NESTING: u32 = 3;
const FETCH: u32 = 5;

/// A frame here holds every value that outlives a call, so it needs about this many times CUDA's.
const STACK_FACTOR: u64 = 4;
const CARD_STACK_BYTES: u64 = 512 << 10;
const MAP_HOST: u32 = 8;

/// By `cudaLimit`. Those after the heap's are for nested launches and the L2, and change nothing.
pub struct Limits([u64; 7]);

/// A card's.
impl Default for Limits {
    fn default() -> Self {
        let [output, heap] = Device::DEFAULT_OUTPUT_AND_HEAP_BYTES.map(u64::from);
        Self([1024, output, heap, 0, 2048, 64, 0])
    }
}

impl Limits {
    /// The stack that kernels are compiled with, unless the program has left that to Heddle.
    pub fn stack_bytes(&self) -> Option<u32> {
        let bytes = Some(self.0[STACK as usize]).filter(|&it| it != Self::default().0[0])?;
        Some((bytes * STACK_FACTOR).min(MAX_STACK_BYTES.into()) as u32)
    }

    /// Whether the program has asked for more stack than Heddle can give.
    pub fn is_stack_short(&self) -> bool {
        self.0[STACK as usize] * STACK_FACTOR > MAX_STACK_BYTES.into()
    }
}

impl Runtime<'_, '_> {
    pub(super) fn limit(&mut self, limit: u32) -> Called<&mut u64> {
        let place = self.context.limits.0.get_mut(limit as usize).ok_or(Code::INVALID_VALUE)?;
        if limit == NESTING { Err(Code::UNSUPPORTED_LIMIT) } else { Ok(place) }
    }

    /// The sizes are rounded as an H200's driver rounds them.
    pub(super) fn set_limit(&mut self, limit: u32, value: u64) -> Called {
        self.limit(limit)?;
        let free = self.device()?.free_and_total_bytes().0;
        let value = match limit {
            STACK => require(value < CARD_STACK_BYTES).map(|()| value)?,
            OUTPUT | HEAP if value > free => {
                self.voice
                    .warn(format!("out of device memory: a limit of {value} bytes does not fit"));
                return Err(Code::INVALID_VALUE);
            }
            OUTPUT => {
                require(!self.has_launched_a_caller(["vprintf", "__assertfail"])?)?;
                value.max(512 << 10).next_multiple_of(256)
            }
            HEAP => {
                require(!self.has_launched_a_caller(["malloc", "free"])?)?;
                value.max(4 << 20).next_multiple_of(64 << 10)
            }
            FETCH => require(value <= 128).map(|()| value)?,
            _ => value,
        };
        *self.limit(limit)? = value;
        self.apply_limits()
    }

    /// Whether a kernel that has been launched has a call of one of these, even one that it never made.
    fn has_launched_a_caller(&mut self, functions: [&str; 2]) -> Called<bool> {
        for stub in self.context.launched.clone() {
            let kernel = self.kernel(stub)?.clone();
            let (module, _) = self.parse(kernel.module)?;
            if functions.iter().any(|function| module.calls(&kernel.name, function)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn apply_limits(&mut self) -> Called {
        let [output, heap] = [OUTPUT, HEAP].map(|it| self.context.limits.0[it as usize] as u32);
        // A card's driver empties the buffer while the kernel runs, so a small one holds more.
        let output = output.max(Device::DEFAULT_OUTPUT_AND_HEAP_BYTES[0]);
        require(self.device()?.set_output_and_heap_bytes([output, heap]).is_ok())
    }

    /// They say how a thread waits, which changes nothing. The lowest three exclude each other.
    pub(super) fn set_flags(&mut self, flags: u32) -> Called {
        require(flags <= 0xff && (flags & 7).count_ones() <= 1)?;
        self.context.flags = flags;
        Ok(())
    }

    pub(super) fn flags(&self) -> u32 {
        self.context.flags | MAP_HOST
    }
}

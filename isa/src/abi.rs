//! The address space, and what a kernel finds in constant memory.

/// Bits in a program counter, which counts instructions from the start of the kernel.
pub const PC_BITS: usize = 20;
/// The most instructions in a kernel.
pub const MAX_INSTRUCTIONS: usize = (1 << PC_BITS) - 1;
/// The most threads in a block.
pub const MAX_BLOCK_THREADS: usize = 1024;
/// Bytes in a cache line.
pub const LINE_BYTES: usize = 128;
/// Shared memory is given to a block in multiples of this many bytes.
pub const SHARED_UNIT: usize = 128;
/// The bits that ECC stores above each word of an array.
pub const CHECK_BITS: usize = 7;

/// The register in which compiled code with recursion keeps the local address of its stack's top.
pub const STACK_POINTER: crate::Register = crate::Register(0);

/// Barriers a block. `barn` takes the number of one from bits 3:0 of its operand.
pub const BARRIERS: usize = 16;
/// The bits of `barn`'s operand that say for how many warps the barrier waits, or 0 for all of the
/// block's that have not exited. So the operand is the barrier's number plus a count of threads.
pub const BARRIER_WARPS: std::ops::Range<usize> = 5..11;

/// The lowest legal global address, so that a null pointer faults.
pub const GLOBAL_START: u32 = 0x1_0000;
/// The global address of the data share, on a machine that has one.
pub const DATA_SHARE: u32 = GLOBAL_START + 2 * launch::MAX_PARAMETER_BYTES as u32;
/// Where compiled code sends an access through a pointer whose upper half is not the device's. It
/// faults there in every space, and it fits in an immediate.
pub const FOREIGN: u32 = 0xfffc_0000;
/// The generic address of the block's shared memory. Global memory lies below.
pub const SHARED_WINDOW: u32 = 0xfe00_0000;
/// The generic address of the thread's local memory.
pub const LOCAL_WINDOW: u32 = 0xff00_0000;
/// Each window is 2 to this power bytes long.
pub const WINDOW_BITS: usize = 24;
/// The most local memory for a thread, in bytes.
pub const MAX_LOCAL_BYTES: usize = 512 * 1024;

/// Bytes in a bank of constant memory.
pub const BANK_BYTES: usize = 64 * 1024;
/// The bank that the driver fills for each launch; see [`launch`].
pub const LAUNCH_BANK: u8 = 0;
/// The bank of the program's `__constant__` variables.
pub const USER_BANK: u8 = 1;
/// The bank of the kernel's [`crate::Kernel::literals`].
pub const LITERAL_BANK: u8 = 2;
/// The number of banks. An operand in a later one is illegal, and `ldc` faults there.
pub const BANKS: usize = 3;

/// Memory that the loader gives to `printf` and `malloc`: a header of words, and then the contents.
pub mod area {
    /// The variable that the loader points at the records of `printf`.
    pub const OUTPUT: &str = "__heddle_output";
    /// The variable that it points at those of `assert`.
    pub const ASSERTIONS: &str = "__heddle_assertions";
    /// The variable that it points at the heap.
    pub const HEAP: &str = "__heddle_heap";
    /// The word with the size of the contents.
    pub const CAPACITY: u32 = 0;
    /// The word with the bytes that threads have asked for, which may be more.
    pub const USED: u32 = 4;
    /// The word of [`OUTPUT`] that a failed assertion sets.
    pub const FAILED: u32 = 8;
    /// Where the contents start.
    pub const CONTENTS: u32 = 512;
    /// The first byte of a record of `printf`.
    pub const PRINTED: u8 = 1;
    /// The first byte of a record of `assert`.
    pub const ASSERTION: u8 = 2;
    /// The first byte of a record that is still being written.
    pub const UNFINISHED: u8 = 3;
}

/// Byte offsets in the launch bank.
pub mod launch {
    /// The block's size in x, y and z: three words.
    pub const BLOCK_SIZE: u16 = 0x00;
    /// The grid's size in x, y and z: three words.
    pub const GRID_SIZE: u16 = 0x0c;
    /// The [`reciprocal`] of the block's x.
    pub const ROW_RECIPROCAL: u16 = 0x18;
    /// The [`reciprocal`] of the block's x times its y.
    pub const PLANE_RECIPROCAL: u16 = 0x1c;
    /// The upper half of every 64-bit generic or global pointer.
    pub const POINTER_HIGH: u16 = 0x20;
    /// The bytes of dynamic shared memory.
    pub const DYNAMIC_SHARED: u16 = 0x24;
    /// The global address of the program's `__device__` variables.
    pub const GLOBAL_SEGMENT: u16 = 0x28;
    /// The global address of the user bank.
    pub const CONSTANT_SEGMENT: u16 = 0x2c;
    /// The global address of this bank.
    pub const LAUNCH_SEGMENT: u16 = 0x30;
    /// The number of SMs.
    pub const SMS: u16 = 0x34;
    /// The number of warp slots in an SM.
    pub const WARPS: u16 = 0x38;
    /// The pointer to the words at which the blocks of a cooperative launch meet, or else null: two words, the lower first.
    pub const WORKSPACE: u16 = 0x40;
    /// The clock's [`period`]: two words, the lower first.
    pub const PERIOD: u16 = 0x48;
    /// The cycles that the device had run when the launch began: two words, the lower first.
    pub const CLOCK: u16 = 0x50;
    /// The launch's number among the device's, from 1: two words, the lower first.
    pub const GRID_ID: u16 = 0x58;
    /// The first of the kernel's parameters.
    pub const PARAMETERS: u16 = 0x60;
    /// The most bytes of parameters.
    pub const MAX_PARAMETER_BYTES: usize = 4096;

    /// How many bits of a [`period`] lie above its binary point.
    pub const PERIOD_WHOLE_BITS: u32 = 6;

    /// The nanoseconds in a cycle of a clock of at least 16 MHz, as a fixed-point number of 64 bits.
    pub fn period(megahertz: usize) -> u64 {
        ((1000u128 << (u64::BITS - PERIOD_WHOLE_BITS)) / megahertz as u128) as u64
    }

    /// The binary point of a [`reciprocal`].
    pub const RECIPROCAL_SHIFT: u32 = 21;

    /// `thread * reciprocal(n) >> RECIPROCAL_SHIFT` is `thread / n` for every thread of a block.
    /// The hardware numbers threads in one dimension, and this gives x, y and z without a divider.
    pub fn reciprocal(n: u32) -> u32 {
        (1u32 << RECIPROCAL_SHIFT).div_ceil(n)
    }
}

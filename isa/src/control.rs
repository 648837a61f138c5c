//! The registers behind the AXI4-Lite control port. All are 32 bits wide.
//!
//! To launch: write the launch registers, write 1 to [`Control::Start`], and wait for the
//! interrupt. Then read [`Control::Status`] and the counters, and write 1 to
//! [`Control::Acknowledge`]. After a fault, or after [`Control::Stop`], write 1 to [`Control::Abort`]
//! or reset the GPU.

/// Bits in an address on the control port.
pub const ADDRESS_BITS: usize = 12;
/// What [`Control::Identity`] reads: "HDL" and the version of this map.
pub const IDENTITY: u32 = 0x4844_4c01;

macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($code:literal $variant:ident $text:literal $what:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $what] $variant = $code,)*
        }

        impl $name {
            /// Every value.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The value with this number.
            pub fn from_code(code: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|&each| each as u32 == code)
            }

            /// Its name in reports and generated files.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// What it means.
            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$variant => $what,)*
                }
            }
        }
    };
}

numbered! {
    /// A register, numbered by its byte address. Launch registers are write-only, and must not
    /// change during a launch. Other addresses read as zero and ignore writes.
    Control {
        0x00 Identity "identity" "Reads as `IDENTITY`.";
        0x04 Status "status" "Bit 0: running. Bit 1: done, which is the interrupt. Bit 2: faulted. Bit 3: aborting.";
        0x08 Start "start" "Write 1 to clear the counters, invalidate the caches and launch. Write 3 to do so, but keep what the L2 holds.";
        0x0c Acknowledge "acknowledge" "Write 1 to clear done.";

        0x10 GridX "grid_x" "Blocks in x, from 1 to 2^31 - 1.";
        0x14 GridY "grid_y" "Blocks in y, from 1 to 65,535.";
        0x18 GridZ "grid_z" "Blocks in z, from 1 to 65,535.";
        0x1c BlockThreads "block_threads" "Threads a block, from 1 to 1024.";
        0x20 Registers "registers" "Registers a thread: up to 63, or 255 where `register_bits` is 8.";
        0x24 SharedBytes "shared_bytes" "Shared memory a block, a multiple of 128.";
        0x28 LocalBytes "local_bytes" "Local memory a thread, a multiple of 16.";
        0x2c LocalAddress "local_address"
            "Where local memory lies: `local_bytes` for each thread of each warp slot of each SM. A multiple of 128.";
        0x30 CodeAddress "code_address"
            "Where the code lies, a multiple of 128. The line after the last one run may be read.";
        0x34 GlobalEnd "global_end" "The end of legal global addresses, a multiple of 128.";
        0x38 LaunchBank "launch_bank" "Where constant bank 0 lies, a multiple of 128.";
        0x3c UserBank "user_bank" "Where constant bank 1 lies, a multiple of 128.";
        0x40 LiteralBank "literal_bank" "Where constant bank 2 lies, a multiple of 128.";
        0x44 LargeL1 "large_l1" "Write 1 to lend the L1 what shared memory can spare, and 0 to take it back.";
        0x48 Stop "stop" "Write 1 to end a running launch as a fault would: what it has stored reaches memory, and then it is done.";
        0x4c Purge "purge" "Between launches, write an address to make the L2 forget its line.";
        0x50 HostStart "host_start"
            "The start of the memory that the host may use during a launch, a multiple of 128. There, volatile accesses and stores of part of a word reach memory.";
        0x54 HostEnd "host_end" "The end of that memory, a multiple of 128.";
        0x58 Abort "abort"
            "Write 1 to end any launch, finish the transfers on the memory port, and then reset the GPU with these registers. `status` reads 0 once that is done.";

        0x80 FaultKind "fault_kind" "The first fault's `FaultKind`, or 0.";
        0x84 FaultWarp "fault_warp" "Its warp slot, which `warp_select` turns into a block.";
        0x88 FaultLane "fault_lane" "Its thread within the warp.";
        0x8c FaultPc "fault_pc" "Its instruction.";
        0x90 FaultAddress "fault_address" "Its address, as the instruction computed it.";

        0xa0 WarpSelect "warp_select" "Write a warp slot, plus 64 times its SM, to see it in the next six registers.";
        0xa4 WarpState "warp_state" "Its `WarpState`. In a free slot the others are stale.";
        0xa8 WarpPc "warp_pc" "The instruction that it fetches next.";
        0xac WarpMask "warp_mask" "Its active threads.";
        0xb0 WarpIndex "warp_index" "Its place in its block.";
        0xb4 WarpBlockX "warp_block_x" "Its block's x.";
        0xb8 WarpBlockYz "warp_block_yz" "Its block's y, and z in the upper half.";
    }
}

/// What each SM adds to the warp slots in [`Control::WarpSelect`] and [`Control::FaultWarp`].
pub const SLOTS_PER_SM: u32 = 64;

/// The bit of [`Control::Start`] with which the L2 keeps its lines. The host must first [`Control::Purge`]
/// each line that it has changed since the last launch.
pub const START_KEEPS_L2: u32 = 2;

/// The bit of [`Control::Status`] that is set during a launch.
pub const STATUS_RUNNING: u32 = 1;
/// The bit of [`Control::Status`] that is set from the end of a launch until it is acknowledged.
pub const STATUS_DONE: u32 = 2;
/// The bit of [`Control::Status`] that is set from a fault until an abort or a reset.
pub const STATUS_FAULTED: u32 = 4;
/// The bit of [`Control::Status`] that is set from a write to [`Control::Abort`] until the GPU has been reset.
pub const STATUS_ABORTING: u32 = 8;

numbered! {
    /// Why a launch stopped early.
    FaultKind {
        1 IllegalAddress "illegal_address" "illegal address";
        2 MisalignedAddress "misaligned_address" "misaligned address";
        3 Trap "trap" "trap";
        4 IllegalInstruction "illegal_instruction" "illegal instruction";
        5 BarrierDeadlock "barrier_deadlock" "barrier that can never complete";
        6 BusError "bus_error" "error response from memory";
        7 BlockTooLarge "block_too_large" "block that does not fit in an SM";
        8 StackOverflow "stack_overflow" "stack overflow";
        9 RegisterFileError "register_file_error" "uncorrectable error in the register file";
        10 SharedMemoryError "shared_memory_error" "uncorrectable error in shared memory";
        11 L1Error "l1_error" "uncorrectable error in the L1";
        12 L2Error "l2_error" "uncorrectable error in the L2";
        13 DataShareError "data_share_error" "uncorrectable error in the data share";
    }
}

numbered! {
    /// What a warp slot is doing.
    WarpState {
        0 Free "free" "free";
        1 Running "running" "running";
        2 AtBarrier "at_barrier" "waiting at a barrier";
    }
}

numbered! {
    /// A count over one launch. An access is `Config::memory_lanes` words: one for each of so many
    /// threads, or the whole vectors of fewer.
    Counter {
        0 Cycles "cycles" "Cycles from start to done.";
        1 WarpInstructions "warp_instructions" "Instructions issued.";
        2 ThreadInstructions "thread_instructions" "Their active threads, whatever the guard.";
        3 WarpCycles "warp_cycles" "Resident warps, summed over the cycles.";
        4 DivergentBranches "divergent_branches" "Branches that split a warp.";
        5 RegisterConflicts "register_conflicts" "Cycles that arithmetic lost to a busy register bank.";
        6 SharedAccesses "shared_accesses" "Accesses to shared memory.";
        7 SharedPasses "shared_passes" "Their passes through the banks: one each without conflicts.";
        8 LoadAccesses "load_accesses" "Loads from global and local memory.";
        9 LoadRequests "load_requests" "The L1 requests that they became.";
        10 StoreAccesses "store_accesses" "Stores to global and local memory.";
        11 StoreRequests "store_requests" "The L1 requests that they became.";
        12 L1Hits "l1_hits" "Load requests that found their data.";
        13 L1Misses "l1_misses" "Load requests that fetched a line.";
        14 L1Merges "l1_merges" "Load requests that joined a fetch under way.";
        15 InstructionMisses "instruction_misses" "Lines that the instruction caches fetched.";
        16 ConstantMisses "constant_misses" "Lines that the constant caches fetched.";
        17 Atomics "atomics" "Atomic operations, counted by the thread.";
        18 L2Hits "l2_hits" "Requests that the L2 served without a fetch.";
        19 L2Misses "l2_misses" "Requests for which it fetched a line.";
        20 MemoryReads "memory_reads" "Lines read through the memory port.";
        21 MemoryWrites "memory_writes" "Sectors written through it.";
        22 TextureHits "texture_hits" "Texels that the texture caches read without a fetch.";
        23 TextureMisses "texture_misses" "Texels for which they fetched a line.";
        24 EccCorrections "ecc_corrections" "Words that were read with one wrong bit, and corrected.";
        25 TensorCycles "tensor_cycles" "Cycles in which a tensor unit's lanes were fed, summed over the units.";
    }
}

/// Bits in a counter.
pub const COUNTER_BITS: usize = 40;

impl Counter {
    /// The byte address of its low word. The high word follows.
    pub fn address(self) -> u32 {
        0x100 + 8 * self as u32
    }
}

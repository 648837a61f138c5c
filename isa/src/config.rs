//! The sizes of a machine.

use serde::{Deserialize, Serialize};

use crate::control::{Counter, SLOTS_PER_SM};
use crate::{Register, SchedulerPolicy, Unit, WARP_SIZE, abi};

/// Every size of a machine. Counts are for one SM unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
// Stored results hold a configuration, and must still open when a key has been added.
#[serde(default)]
#[non_exhaustive]
pub struct Config {
    /// Streaming multiprocessors: 1 to 32.
    pub sms: usize,
    /// Partitions, each with a scheduler, register banks and lanes: 1, 2 or 4.
    pub partitions: usize,
    /// Integer and FP32 lanes a partition: 2, 4, 8, 16 or 32.
    pub lanes: usize,
    /// Conversion and shuffle lanes a partition: a power of two. No more than `lanes` are built.
    pub convert_lanes: usize,
    /// FP64 lanes: 0, or a power of two up to 64. See [`Config::lanes_of`].
    pub fp64_lanes: usize,
    /// Special-function lanes: 0, or a power of two up to 64. See [`Config::lanes_of`].
    pub sfu_lanes: usize,
    /// Lanes a partition for the instructions `custom0` to `custom3`: 0, or a power of two up to 32. No more
    /// than `lanes` are built.
    pub custom_lanes: usize,
    /// Dot-product lanes in each partition's tensor unit: 0, or a power of two up to 32. Each makes 16 FP16
    /// multiply-adds a cycle. No more than `lanes` are built, which must be at least 4.
    pub tensor_lanes: usize,
    /// Pipeline stages in each FP32 lane: 3 to 16.
    pub fma_stages: usize,
    /// Warp slots: a multiple of `partitions`, up to 64.
    pub warps: usize,
    /// Block slots: 1 to 32.
    pub blocks: usize,
    /// 32-bit registers: a multiple of 256 for each partition, up to 65,536.
    pub registers: usize,
    /// Bits in a register's number: 6, for 63 registers a thread; or 8, for 255, and instructions of twice the size.
    pub register_bits: usize,
    /// The warp scheduler's policy.
    pub scheduler: SchedulerPolicy,
    /// Decoded instructions that a warp holds: 1 to 4.
    pub instruction_buffer: usize,
    /// Results that a warp can have outstanding: 2 to 16.
    pub scoreboard_entries: usize,
    /// Loads that a partition can have outstanding: 2 to 64.
    pub loads_in_flight: usize,
    /// Bits in a program counter: 10 to 20. A kernel has fewer instructions than 2 to this power.
    pub pc_bits: usize,
    /// Whether speed is given up for area: queues of one entry, fewer ports on the register file, no
    /// prefetching, and a converter and a divergence scan that do a little at a time.
    pub compact: bool,
    /// Bytes in each partition's instruction cache: a power of two, 512 to 65,536.
    pub instruction_cache_bytes: usize,
    /// Bytes in each constant cache: a power of two, 512 to 65,536.
    pub constant_cache_bytes: usize,
    /// Bytes of shared memory: a multiple of 1024, from 1024 to 98,304.
    pub shared_bytes: usize,
    /// Shared-memory banks, which is also the width of the caches in words: a power of two up to 32.
    /// Atomics and textures need at least 4.
    pub banks: usize,
    /// Bytes in the L1: 128 times `l1_ways` times a power of two from 2 up; at most 131,072. With 0,
    /// no load hits.
    pub l1_bytes: usize,
    /// Ways in the L1: 1 to 8.
    pub l1_ways: usize,
    /// Lines that the L1 can be fetching: 2 to 64.
    pub l1_misses: usize,
    /// Requests that can be waiting for those lines: a power of two, 2 to 64.
    pub l1_waiters: usize,
    /// Whether the L1 has a prefetcher.
    pub prefetcher: bool,
    /// The least shared memory that a launch is left with when it lends the rest to the L1, as whole
    /// ways, to 16 in all: a multiple of 1024. With 0, nothing is lent.
    pub small_shared_bytes: usize,
    /// Bytes in the texture cache: a power of two, 512 to 65,536. With 0, there is no texture unit.
    pub texture_cache_bytes: usize,
    /// Requests of atomic operations on global memory that can be outstanding: a power of two, 2 to 32.
    /// With 0, the machine has no atomics at all.
    pub atomics_in_flight: usize,
    /// Values that each atomic unit computes in a cycle: a power of two up to 32. No more than `banks` are built.
    pub atomic_lanes: usize,
    /// Cycles added to every arithmetic result, as by deeper lanes: 0 to 60.
    #[serde(default)]
    pub lane_latency: usize,
    /// Cycles added to every load from shared memory: 0 to 200.
    #[serde(default)]
    pub shared_latency: usize,
    /// Cycles added to every load that passes through the L1: 0 to 200.
    #[serde(default)]
    pub l1_latency: usize,
    /// Cycles that the links between an SM and the slices add to a round trip: 0 to 1,000.
    #[serde(default)]
    pub link_latency: usize,
    /// Bytes in the whole chip's L2: 128 times `l2_slices` times `l2_ways` times a power of two from
    /// 2 up; at most 4 MiB. With 0, every request goes on to memory.
    pub l2_bytes: usize,
    /// The slices among which lines are dealt out in turn, with or without an L2 in them: 1 to 8.
    pub l2_slices: usize,
    /// Ways in the L2: 1 to 8.
    pub l2_ways: usize,
    /// Requests that can wait for memory in each slice: a power of two, 2 to 64.
    pub l2_misses: usize,
    /// Bytes of global memory that stay on the chip all through a launch: 0, or a power of two from
    /// 256 to 65,536.
    pub data_share_bytes: usize,
    /// Whether the register files, shared memory, L1, L2 and data share correct errors.
    pub ecc: bool,
    /// Whether every [`Counter`] is built, and not only those of cycles and warp instructions.
    pub counters: bool,
    /// Bits in a device address: 20 to 32. See [`Config::device_bytes`].
    pub address_bits: usize,
    /// The most bits of data that the AXI port has: a power of two, 32 to 1024. It is never wider
    /// than `banks` words.
    pub port_bits: usize,
    /// Writes that the AXI port can have outstanding: a power of two, 2 to 256.
    pub writes_in_flight: usize,
    /// Bytes of device memory, which buffers, variables, code and local memory share: a multiple of
    /// 1 MiB, up to 3 GiB.
    pub memory_bytes: usize,
    /// Cycles from a read request to its data in the DRAM model: 1 to 100,000.
    pub memory_latency: usize,
    /// Megabytes a second that the DRAM model moves in all: 1,000 to
    /// 1,000,000. With 0, only the port limits it.
    pub memory_bandwidth: usize,
    /// Cycles that a bank of the DRAM model takes to open another row: 0 to 1,000.
    pub memory_row_cycles: usize,
    /// Whether the DRAM model spends some of `memory_bandwidth` on check bits.
    pub memory_ecc: bool,
    /// The clock by which cycles become time, in MHz: 16 to 10,000.
    pub clock_mhz: usize,
}

impl Config {
    /// The smallest that runs ordinary CUDA, for the cheapest FPGAs.
    pub fn pico() -> Self {
        Self {
            lanes: 2,
            fp64_lanes: 0,
            sfu_lanes: 0,
            blocks: 1,
            registers: 4096,
            scheduler: SchedulerPolicy::RoundRobin,
            instruction_buffer: 1,
            scoreboard_entries: 2,
            loads_in_flight: 2,
            pc_bits: 12,
            compact: true,
            constant_cache_bytes: 1024,
            shared_bytes: 4096,
            banks: 1,
            l1_bytes: 2048,
            l1_ways: 1,
            l1_misses: 2,
            l1_waiters: 2,
            texture_cache_bytes: 0,
            atomics_in_flight: 0,
            l2_bytes: 0,
            counters: false,
            address_bits: 24,
            writes_in_flight: 2,
            memory_bytes: 16 << 20,
            memory_latency: 8,
            ..Self::tiny()
        }
    }

    /// For quick tests, Verilator and first labs.
    pub fn tiny() -> Self {
        Self {
            lanes: 4,
            fp64_lanes: 2,
            warps: 8,
            registers: 8 * 1024,
            pc_bits: abi::PC_BITS,
            instruction_cache_bytes: 2048,
            constant_cache_bytes: 1024,
            banks: 4,
            l1_bytes: 4096,
            texture_cache_bytes: 1024,
            l2_bytes: 8 * 1024,
            ..Self::ulx3s()
        }
    }

    /// For the ULX3S board's ECP5-85F.
    pub fn ulx3s() -> Self {
        Self {
            partitions: 1,
            lanes: 8,
            convert_lanes: 1,
            fp64_lanes: 0,
            sfu_lanes: 1,
            warps: 16,
            blocks: 4,
            registers: 16 * 1024,
            scoreboard_entries: 4,
            loads_in_flight: 8,
            pc_bits: 16,
            instruction_buffer: 2,
            instruction_cache_bytes: 4096,
            constant_cache_bytes: 2048,
            shared_bytes: 16 * 1024,
            banks: 8,
            l1_misses: 4,
            l1_waiters: 16,
            small_shared_bytes: 0,
            texture_cache_bytes: 0,
            ecc: false,
            atomics_in_flight: 2,
            atomic_lanes: 1,
            link_latency: 0,
            l2_bytes: 16 * 1024,
            l2_ways: 4,
            l2_misses: 4,
            writes_in_flight: 8,
            ..Self::fermi()
        }
    }

    /// One Fermi SM.
    pub fn fermi() -> Self {
        Self {
            sms: 1,
            partitions: 2,
            lanes: 16,
            convert_lanes: 8,
            fp64_lanes: 16,
            sfu_lanes: 4,
            custom_lanes: 0,
            tensor_lanes: 0,
            fma_stages: 6,
            warps: 48,
            blocks: 8,
            registers: 32 * 1024,
            register_bits: Register::NARROW_BITS,
            scheduler: SchedulerPolicy::GreedyThenOldest,
            instruction_buffer: 4,
            scoreboard_entries: 8,
            loads_in_flight: 32,
            pc_bits: abi::PC_BITS,
            compact: false,
            instruction_cache_bytes: 8192,
            constant_cache_bytes: 4096,
            shared_bytes: 48 * 1024,
            banks: 32,
            l1_bytes: 16 * 1024,
            l1_ways: 4,
            l1_misses: 32,
            l1_waiters: 64,
            prefetcher: false,
            small_shared_bytes: 16 * 1024,
            texture_cache_bytes: 8 * 1024,
            atomics_in_flight: 16,
            atomic_lanes: 4,
            lane_latency: 0,
            shared_latency: 0,
            l1_latency: 0,
            link_latency: 140,
            l2_bytes: 128 * 1024,
            l2_slices: 1,
            l2_ways: 8,
            l2_misses: 64,
            data_share_bytes: 0,
            ecc: true,
            counters: true,
            address_bits: 32,
            port_bits: 1024,
            writes_in_flight: 32,
            memory_bytes: 1 << 30,
            memory_latency: 400,
            memory_bandwidth: 0,
            memory_row_cycles: 0,
            memory_ecc: false,
            clock_mhz: 1150,
        }
    }

    /// One SM of a later generation, with tensor units.
    pub fn tensor() -> Self {
        Self {
            partitions: 4,
            fp64_lanes: 32,
            sfu_lanes: 16,
            tensor_lanes: 8,
            warps: 64,
            blocks: 32,
            registers: 64 * 1024,
            register_bits: 8,
            scoreboard_entries: 16,
            instruction_cache_bytes: 32 * 1024,
            shared_bytes: 96 * 1024,
            l1_bytes: 32 * 1024,
            l1_misses: 64,
            small_shared_bytes: 32 * 1024,
            l2_bytes: 512 * 1024,
            writes_in_flight: 256,
            ..Self::fermi()
        }
    }

    /// `tiny` with a tensor unit, for Verilator and labs.
    pub fn tiny_tensor() -> Self {
        Self { tensor_lanes: 1, warps: 16, registers: 32 * 1024, ..Self::tiny() }
    }

    /// The whole Tesla M2070.
    pub fn m2070() -> Self {
        Self {
            sms: 14,
            l2_bytes: 768 * 1024,
            l2_slices: 6,
            writes_in_flight: 256,
            memory_bandwidth: 148_800,
            memory_row_cycles: 32,
            ..Self::fermi()
        }
    }

    /// The GeForce GTX 480, with the latencies that GPGPU-Sim gives it.
    pub fn gtx480() -> Self {
        Self {
            sms: 15,
            fp64_lanes: 4,
            lane_latency: 13,
            shared_latency: 48,
            l1_latency: 60,
            link_latency: 278,
            ecc: false,
            memory_latency: 210,
            memory_bandwidth: 177_400,
            clock_mhz: 1401,
            ..Self::m2070()
        }
    }

    /// The generation before Fermi, which had no data caches and no FP64.
    pub fn g80() -> Self {
        Self {
            sms: 16,
            partitions: 1,
            lanes: 8,
            convert_lanes: 2,
            fp64_lanes: 0,
            sfu_lanes: 2,
            warps: 24,
            registers: 8 * 1024,
            shared_bytes: 16 * 1024,
            banks: 16,
            l1_bytes: 0,
            small_shared_bytes: 0,
            l2_bytes: 0,
            ecc: false,
            memory_bandwidth: 105_600,
            clock_mhz: 1512,
            ..Self::m2070()
        }
    }

    /// Bytes in the L1's array. An L1 that is switched off still needs a line for each miss.
    pub fn l1_array_bytes(&self) -> usize {
        let sets = self.l1_misses.div_ceil(self.l1_ways).next_power_of_two().max(2);
        if self.l1_bytes == 0 { sets * self.l1_ways * abi::LINE_BYTES } else { self.l1_bytes }
    }

    /// One more than the highest value of [`Control::WarpSelect`](crate::control::Control::WarpSelect)
    /// that names a warp slot.
    pub fn selectable_slots(&self) -> usize {
        (self.sms - 1) * SLOTS_PER_SM as usize + self.warps
    }

    /// Cycles after reset in which ECC's arrays are being filled with zeros. A launch waits for that.
    pub fn scrub_cycles(&self) -> usize {
        let register_rows = self.registers / self.partitions / self.lanes / Register::BANKS;
        let memories = [
            self.shared_bytes,
            self.l1_array_bytes(),
            self.l2_bytes / self.l2_slices,
            self.data_share_bytes,
        ];
        let rows = memories.map(|bytes| bytes / (4 * self.banks)).into_iter();
        if self.ecc { rows.fold(register_rows, usize::max) } else { 0 }
    }

    /// Cycles that a warp instruction takes to pass through a partition's lanes.
    pub fn beats(&self) -> usize {
        WARP_SIZE / self.lanes
    }

    /// How many lanes of a unit each partition has. The SM's FP64 and special-function lanes are
    /// shared out, at least one to a partition. There are never more than `lanes`, and at most half
    /// as many for FP64, whose operands take two cycles to read.
    pub fn lanes_of(&self, unit: Unit) -> usize {
        match unit {
            Unit::Integer | Unit::Float | Unit::Memory | Unit::Control => self.lanes,
            Unit::Atomic if self.atomics_in_flight == 0 => 0,
            Unit::Atomic => self.atomic_lanes.min(self.banks),
            Unit::Texture => self.texture_cache_bytes.min(1),
            Unit::Convert | Unit::Warp if self.compact => 1,
            Unit::Convert | Unit::Warp => self.convert_lanes.min(self.lanes),
            Unit::Custom => self.custom_lanes.min(self.lanes),
            Unit::Tensor => self.tensor_lanes.min(self.lanes),
            Unit::Special => self.sfu_lanes.div_ceil(self.partitions).min(self.lanes),
            Unit::Double => self.fp64_lanes.div_ceil(self.partitions).min(self.lanes / 2),
        }
    }

    /// If this machine has no such unit: the unit's name, and the key that would give it one.
    pub fn lacks(&self, unit: Unit) -> Option<(&'static str, &'static str)> {
        match unit {
            Unit::Double if self.fp64_lanes == 0 => Some(("FP64 unit", "fp64_lanes")),
            Unit::Special if self.sfu_lanes == 0 => Some(("special-function unit", "sfu_lanes")),
            Unit::Custom if self.custom_lanes == 0 => Some(("custom unit", "custom_lanes")),
            Unit::Tensor if self.tensor_lanes == 0 => Some(("tensor unit", "tensor_lanes")),
            Unit::Atomic if self.atomics_in_flight == 0 => {
                Some(("atomic unit", "atomics_in_flight"))
            }
            Unit::Texture if self.texture_cache_bytes == 0 => {
                Some(("texture unit", "texture_cache_bytes"))
            }
            _ => None,
        }
    }

    /// The most registers that a thread can have.
    pub fn thread_registers(&self) -> u32 {
        (1 << self.register_bits) - 1
    }

    /// The bytes that an instruction takes in memory.
    pub fn instruction_bytes(&self) -> usize {
        if self.register_bits > Register::NARROW_BITS { 16 } else { 8 }
    }

    /// The compute capability that CUDA programs are told, as 75 for 7.5.
    pub fn capability(&self) -> u32 {
        if self.tensor_lanes > 0 { 80 } else { 75 }
    }

    /// How far an instruction cache fetches ahead. A small one would evict what is still in use.
    pub fn prefetched_lines(&self) -> usize {
        match self.instruction_cache_bytes {
            _ if self.compact => 0,
            8192.. => 7,
            _ => 1,
        }
    }

    /// The zeros that follow a kernel's code, and its literals, for the caches' prefetch. They are illegal
    /// instructions, which stop a kernel that runs off the end of its code.
    pub fn spare_bytes(&self) -> usize {
        abi::LINE_BYTES * self.prefetched_lines().max(1)
    }

    /// The most instructions in a kernel. The pc after the last must exist too, since fetch runs ahead.
    pub fn max_instructions(&self) -> usize {
        (1 << self.pc_bits) - 1
    }

    /// Where allocations start, after the launch's constant bank and any data share.
    pub fn first_free_address(&self) -> u32 {
        abi::DATA_SHARE + self.data_share_bytes as u32
    }

    /// The end of device memory: `memory_bytes`, or as much of that as `address_bits` reach.
    pub fn device_bytes(&self) -> usize {
        (self.memory_bytes as u64).min(1 << self.address_bits) as usize
    }

    /// Whether this machine has the counter.
    pub fn counts(&self, counter: Counter) -> bool {
        match counter {
            Counter::Cycles | Counter::WarpInstructions => true,
            Counter::TensorCycles => self.counters && self.tensor_lanes > 0,
            _ => self.counters,
        }
    }

    /// Bytes in a beat of the AXI port.
    pub fn beat_bytes(&self) -> usize {
        (4 * self.banks).min(self.port_bits / 8)
    }

    /// Whether a pass of the load/store unit can move whole vectors. With fewer banks than the widest
    /// vector has words, each goes a word at a time.
    pub fn moves_vectors(&self) -> bool {
        self.banks >= 4
    }

    /// The most bytes that memory moves in a cycle. The port carries a beat each way.
    pub fn memory_bytes_per_cycle(&self) -> f64 {
        let port = (2 * self.beat_bytes()) as f64;
        let pins = self.memory_bandwidth as f64 / self.clock_mhz as f64;
        if self.memory_bandwidth == 0 { port } else { port.min(pins) }
    }

    /// Threads that the load/store unit serves at once.
    pub fn memory_lanes(&self) -> usize {
        self.banks.max(self.lanes)
    }

    /// Warp slots in each partition. Slot `w` of the SM is slot `w / partitions` of partition
    /// `w % partitions`.
    pub fn warps_per_partition(&self) -> usize {
        self.warps / self.partitions
    }

    /// A thread's registers are allocated in multiples of this: the fewest that fill whole rows
    /// of all four banks.
    pub fn register_unit(&self) -> usize {
        if self.beats() == 1 { 8 } else { 2 }
    }
}

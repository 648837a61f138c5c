//! An SM's block slots: takes blocks, and starts their warps, one a cycle.
//!
//! All blocks of a launch are alike, so nothing has to be allocated. With blocks of 96 threads, block slot
//! 0 owns warp slots 0 to 2, block slot 1 owns warp slots 3 to 5, and so on. Shared memory is divided
//! among the block slots in the same way, and the registers among the warp slots.
//!
//! As a launch starts, the unit counts how many slots fit, one a cycle. A block's first warp comes out two
//! cycles after the block is taken. Blocks stall while no slot is free, or another block is starting.

use heddle_isa::abi::MAX_BLOCK_THREADS;

use crate::common::*;
use crate::pipeline::{WarpContext, WarpStart};

#[derive(Clone, Bundle)]
pub struct SlotStatus {
    /// How many warps a block has.
    pub block_warps: Bits,
    /// Not even one block fits.
    pub too_large: Bit,
    /// No block is resident.
    pub idle: Bit,
}

/// The warp that is being started.
#[derive(Clone, Bundle)]
struct Starting {
    block: BlockIndex,
    slot: Bits,
    warp: WarpId,
    /// Which warp of its block it is.
    index: Bits,
}

/// What one block needs.
#[derive(Clone, Copy, Bundle)]
struct BlockSize {
    warps: Bits,
    /// The registers of one thread, rounded up to the unit in which they are given out.
    registers: Bits,
}

fn divide_up(value: Bits, divisor: usize) -> Bits {
    quotient(value.extend(value.width() + 1) + (divisor as u64 - 1), divisor)
}

/// Whether `value` is at most `limit`, which need not fit its width.
fn at_most(value: Bits, limit: usize) -> Bit {
    value.extend(value.width().max(count_width(limit))).le(limit as u64)
}

/// As a launch starts, add one slot a cycle for as long as the warps, the registers and the shared
/// memory suffice. Gives a bit for each slot that fits, and a pulse when the counting ends.
#[hardware]
fn count_slots(
    m: &Module,
    config: &Config,
    launch: &Launch,
    BlockSize { warps, registers }: BlockSize,
    starting: Bit,
) -> (Bits, Bit) {
    /// The warps that the slots found so far, and one more, would take.
    let all_warps = m.register("trial_warps", warps.width() + 1, 0);
    /// The shared memory that they would take.
    let all_shared = m.register("trial_shared_lines", launch.shared_lines.width() + 1, 0);
    let all_registers = divide_up(all_warps.value(), config.partitions).multiply(registers);
    /// A bit for each slot that fits.
    let usable = m.register("usable", config.blocks, 0);
    let fits = !usable.value().top()
        & launch.block_threads.any()
        & at_most(launch.block_threads, MAX_BLOCK_THREADS)
        & at_most(all_warps.value(), config.warps)
        & at_most(all_registers, config.register_rows())
        & at_most(all_shared.value(), config.shared_bytes / LINE_BYTES)
        & launch
            .large_l1
            .unwrap_or(low())
            .implies(at_most(all_shared.value(), config.kept_shared_bytes() / LINE_BYTES));

    let counting = m.register("counting", 1, 0);
    let admits = counting.value().select(fits, low());
    counting.load(starting | admits);
    usable.load_when(starting | admits, ((usable.value() << 1) | 1).gate(!starting));
    for (total, each) in [(&all_warps, warps), (&all_shared, launch.shared_lines)] {
        let next = total.value().gate(!starting) + each.extend(total.value().width());
        total.load_when(starting | admits, next);
    }
    (usable.value(), counting.value() & !admits)
}

/// Starts the warps of a block that has been given a slot, one a cycle. Gives also whether it is busy.
#[hardware]
fn start_warps(
    m: &Module,
    config: &Config,
    launch: &Launch,
    size: BlockSize,
    first: Valid<Starting>,
) -> (Stream<WarpStart>, Bit) {
    /// Some of the current block's warps have yet to start.
    let busy = m.register("busy", 1, 0);
    let current = m.unreset_register("current", first.value.clone());
    let Starting { block, slot, warp, index } = current.value();
    let is_last = (index.extend(size.warps.width()) + 1).eq(size.warps);
    let odd_threads = remainder(launch.block_threads, WARP_SIZE);
    let partial_warp = ThreadMask::of(!(Bits::ones(WARP_SIZE) << odd_threads));
    let threads = (is_last & odd_threads.any()).select(partial_warp, ThreadMask::whole_warp());
    let register_base = quotient(warp.bits, config.partitions)
        .multiply(size.registers)
        .resize(config.register_base().width());
    let shared_base = slot.multiply(launch.shared_lines).low(SHARED_LINE_BITS);

    let context = WarpContext { block, block_slot: slot, index, register_base, shared_base };
    let (starts, _) = m.stream("start", busy.value(), WarpStart { warp, threads, context });
    busy.load(first.valid | busy.value() & !(starts.fires() & is_last));
    let next_warp = WarpId::of(warp.bits + 1);
    current.load_when(starts.fires(), Starting { block, slot, warp: next_warp, index: index + 1 });
    current.load_when(first.valid, first.value);
    (starts.stage(m, "started"), busy.value())
}

/// Gives each block that is offered the lowest free slot, and starts its warps, one a cycle. A slot owns
/// fixed warp slots, registers and shared memory, and is free again once its block has retired.
#[hardware]
pub fn block_slots(
    parent: &Module,
    config: &Config,
    launch: Launch,
    starting: Bit,
    blocks: Stream<BlockIndex>,
    retired: Bits,
) -> (Stream<WarpStart>, SlotStatus) {
    let m = &parent.child("block_slots", "block_slots");
    let launch = m.input("launch", launch);
    /// A launch begins.
    let starting = m.input("starting", starting);
    let blocks = m.input_stream("block", blocks);
    /// A bit for each slot, set when the last warp of its block has exited.
    let retired = m.input("retired", retired);

    let unit = config.register_unit();
    let registers = join(divide_up(launch.registers, unit), low(), unit);
    let warps = divide_up(launch.block_threads, WARP_SIZE);
    let size = m.delay("block_size", BlockSize { warps, registers });
    let (usable, counted) = count_slots(m, config, &launch, size, starting);

    /// A bit for each slot that holds a block.
    let occupied = m.register("occupied", config.blocks, 0);
    let free = usable & !occupied.value();
    let slot = first_member(free);
    let busy = m.forward("starting_warps", low());
    let taking_block = blocks.accept(free.any() & !busy.value() & !starting);
    occupied.load(occupied.value() & !retired | lowest_one(free).gate(taking_block));

    let first_warp = WarpId::of(slot.multiply(size.warps).resize(SM_WARP_BITS));
    let index = index_of(MAX_BLOCK_THREADS / WARP_SIZE);
    let first = Starting { block: blocks.payload, slot, warp: first_warp, index };
    let (starts, is_busy) =
        start_warps(m, config, &launch, size, Valid { valid: taking_block, value: first });
    busy.drive(is_busy);

    m.assert("retires_only_occupied_slots", (retired & !occupied.value()).none());
    m.cover("several_blocks_are_resident", taking_block & occupied.value().any());
    let too_large = m.delay("too_large", counted & usable.none());
    let status = SlotStatus { block_warps: size.warps, too_large, idle: occupied.value().none() };
    (m.output_stream("start", starts), m.output("status", status))
}

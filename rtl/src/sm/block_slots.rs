//! An SM's block slots: takes blocks, and starts their warps, one a cycle.
//!
//! All blocks of a launch are alike, so slot `s` simply owns the `s`th run of warp slots and of
//! shared memory, and a warp slot owns its run of registers. As a launch starts, the unit counts
//! up through the slots, one a cycle, to see how many fit. It stalls while none is free.

use heddle_isa::abi::MAX_BLOCK_THREADS;

use super::{WarpContext, WarpStart};
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct Status {
    pub block_warps: Bits,
    /// Not even one block fits.
    pub too_large: Bit,
    pub idle: Bit,
}

#[derive(Clone, Bundle)]
struct Starting {
    block: BlockIndex,
    slot: Bits,
    warp: Bits,
    index: Bits,
}

fn divide_up(value: Bits, divisor: usize) -> Bits {
    quotient(value.extend(value.width() + 1) + (divisor as u64 - 1), divisor)
}

/// Whether `value` is at most `limit`, which need not fit its width.
fn at_most(value: Bits, limit: usize) -> Bit {
    value.extend(value.width().max(count_width(limit))).le(limit as u64)
}

/// The set of the slots that fit, and whether counting them has ended.
fn count_slots(
    m: &Module,
    config: &Config,
    launch: &Launch,
    (warps, registers): (Bits, Bits),
    starting: Bit,
) -> (Bits, Bit) {
    // What one more block than there are slots so far would take.
    let all_warps = m.register("trial_warps", warps.width() + 1, 0);
    let all_shared = m.register("trial_shared_lines", launch.shared_lines.width() + 1, 0);
    let all_registers = divide_up(all_warps.value(), config.partitions).multiply(registers);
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

/// `retired` is the set of the slots whose block has ended.
pub fn block_slots(
    parent: &Module,
    config: &Config,
    launch: Launch,
    starting: Bit,
    blocks: Stream<BlockIndex>,
    retired: Bits,
) -> (Stream<WarpStart>, Status) {
    let m = &parent.child("block_slots", "block_slots");
    let launch = m.input("launch", launch);
    let starting = m.input("starting", starting);
    let blocks = m.input_stream("block", blocks);
    let retired = m.input("retired", retired);

    let unit = config.register_unit();
    let registers = join(divide_up(launch.registers, unit), low(), unit);
    let block_warps = divide_up(launch.block_threads, WARP_SIZE);
    let (block_warps, registers) = m.delay("block_size", (block_warps, registers));
    let (usable, counted) = count_slots(m, config, &launch, (block_warps, registers), starting);

    let occupied = m.register("occupied", config.blocks, 0);
    let free = usable & !occupied.value();
    let slot = first_member(free);
    let busy = m.register("busy", 1, 0);
    let opening = blocks.accept(free.any() & !busy.value() & !starting);
    occupied.load(occupied.value() & !retired | lowest_one(free).gate(opening));

    let warp = slot.multiply(block_warps).resize(SM_WARP_BITS);
    let first = Starting {
        block: blocks.payload,
        slot,
        warp,
        index: index_of(MAX_BLOCK_THREADS / WARP_SIZE),
    };
    let current = m.unreset_register("current", first.clone());
    let Starting { block, slot, warp, index } = current.value();
    let last = (index.extend(block_warps.width()) + 1).eq(block_warps);
    let partial = remainder(launch.block_threads, WARP_SIZE);
    let everyone = Bits::ones(WARP_SIZE);
    let start = WarpStart {
        warp,
        threads: (last & partial.any()).select(!(everyone << partial), everyone),
        context: WarpContext {
            block,
            block_slot: slot,
            index,
            register_base: quotient(warp, config.partitions)
                .multiply(registers)
                .resize(config.register_base().width()),
            shared_base: slot.multiply(launch.shared_lines).low(SHARED_LINE_BITS),
        },
    };
    let (starts, _) = m.stream("start", busy.value(), start);
    busy.load(opening | busy.value() & !(starts.fires() & last));
    current.load_when(starts.fires(), Starting { block, slot, warp: warp + 1, index: index + 1 });
    current.load_when(opening, first);

    m.assert("retires_only_occupied_slots", (retired & !occupied.value()).none());
    m.cover("several_blocks_are_resident", opening & occupied.value().any());
    let too_large = m.delay("too_large", counted & usable.none());
    let status = Status { block_warps, too_large, idle: occupied.value().none() };
    (m.output_stream("start", starts.stage(m, "started")), m.output("status", status))
}

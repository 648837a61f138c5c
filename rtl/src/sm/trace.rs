//! Names for what a partition does, which lockstep and the profiler read, and a waveform shows.
//! They drive nothing, and so are not in the exported Verilog. Warps are numbered within the SM.

use crate::common::*;
use crate::front_end::Issued;
use crate::operands::{RegisterWrite, WarpWrite};
use crate::pipeline::{Decoded, Fetched, PredicateWrite, WarpStart};

#[derive(Clone, Bundle)]
struct StartTrace {
    valid: Bit,
    warp: WarpId,
    block: BlockIndex,
    index: Bits,
    mask: ThreadMask,
}

#[derive(Clone, Bundle)]
struct RegisterTrace {
    valid: Bit,
    warp: WarpId,
    register: Bits,
    beat: Bits,
    mask: Bits,
    data: Vec<Bits>,
}

/// This one alone numbers its warp within the partition.
#[derive(Clone, Bundle)]
struct DecodeTrace {
    valid: Bit,
    warp: WarpId,
    pc: Bits,
    entry: Bits,
    rejoin: Bit,
}

#[hardware]
pub fn decode(m: &Module, Valid { valid, value }: Valid<Fetched>, entry: Bits) {
    let Fetched { warp, decoded: Decoded { pc, rejoin, .. } } = value;
    m.wire("trace_decode", DecodeTrace { valid, warp, pc, entry, rejoin });
}

#[hardware]
pub fn start(m: &Module, Valid { valid, value }: Valid<WarpStart>) {
    let WarpStart { warp, threads: mask, context } = value;
    let (block, index) = (context.block, context.index);
    m.wire("trace_start", StartTrace { valid, warp, block, index, mask });
}

#[hardware]
pub fn issue(m: &Module, in_sm: impl Fn(WarpId) -> WarpId, issued: &Issued) {
    m.wire("trace_issue", Issued { warp: in_sm(issued.warp), ..issued.clone() });
}

#[hardware]
pub fn register(m: &Module, port: &str, in_sm: impl Fn(WarpId) -> WarpId, it: Valid<WarpWrite>) {
    let (valid, warp) = (it.valid, in_sm(it.value.warp));
    let RegisterWrite { address, mask, data } = it.value.write;
    let (register, beat, data) = (address.register, address.beat, data.chunks(WORD_BITS));
    m.wire(&format!("trace_{port}"), RegisterTrace { valid, warp, register, beat, mask, data });
}

#[hardware]
pub fn predicate(m: &Module, in_sm: impl Fn(WarpId) -> WarpId, write: Valid<PredicateWrite>) {
    m.wire("trace_predicate_valid", write.valid);
    m.wire("trace_predicate", PredicateWrite { warp: in_sm(write.value.warp), ..write.value });
}

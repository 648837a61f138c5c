//! Names for what a partition does, which lockstep and the profiler read, and a waveform shows.
//! They drive nothing, and so are not in the exported Verilog. Warp numbers are the SM's.

use super::WarpStart;
use crate::common::*;
use crate::front_end::{Decoded, Issued, PredicateWrite};
use crate::operands::Write;

#[derive(Clone, Bundle)]
struct Start {
    valid: Bit,
    warp: Bits,
    block: BlockIndex,
    index: Bits,
    mask: Bits,
}

#[derive(Clone, Bundle)]
struct RegisterWrite {
    valid: Bit,
    warp: Bits,
    register: Bits,
    beat: Bits,
    mask: Bits,
    data: Vec<Bits>,
}

/// Its warp is the partition's.
#[derive(Clone, Bundle)]
struct Decode {
    valid: Bit,
    warp: Bits,
    pc: Bits,
    entry: Bits,
    rejoin: Bit,
}

pub fn decode(m: &Module, fetched: &Valid<(Bits, Decoded)>, entry: Bits) {
    let (valid, (warp, Decoded { pc, rejoin, .. })) = (fetched.valid, fetched.value.clone());
    m.wire("trace_decode", Decode { valid, warp, pc, entry, rejoin });
}

pub fn start(m: &Module, Valid { valid, value }: Valid<WarpStart>) {
    let WarpStart { warp, threads: mask, context } = value;
    m.wire("trace_start", Start { valid, warp, block: context.block, index: context.index, mask });
}

pub fn issue(m: &Module, in_sm: impl Fn(Bits) -> Bits, issued: &Issued) {
    m.wire("trace_issue", Issued { warp: in_sm(issued.warp), ..issued.clone() });
}

pub fn register(
    m: &Module,
    port: &str,
    in_sm: impl Fn(Bits) -> Bits,
    (warp, write): (Bits, Valid<Write>),
) {
    let (warp, Valid { valid, value }) = (in_sm(warp), write);
    let Write { place, mask, data } = value;
    let (register, beat, data) = (place.register, place.beat, data.chunks(WORD_BITS));
    m.wire(&format!("trace_{port}"), RegisterWrite { valid, warp, register, beat, mask, data });
}

pub fn predicate(m: &Module, in_sm: impl Fn(Bits) -> Bits, write: Valid<PredicateWrite>) {
    m.wire("trace_predicate_valid", write.valid);
    m.wire("trace_predicate", PredicateWrite { warp: in_sm(write.value.warp), ..write.value });
}

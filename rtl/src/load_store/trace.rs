//! What the data stage tells the counters, lockstep and the profiler.

use heddle_isa::Opcode;
use heddle_isa::control::Counter;
use heddle_isa::field::Size;

use super::coalescer::{Memories, Pass};
use super::conflicts::phase_of;
use super::data::{Details, Routed};
use crate::common::*;
use crate::pipeline::{ColumnWords, extra_operands, quarter_of};

/// The stores or the atomic operations that are on their way to their memory.
#[derive(Clone, Bundle)]
struct StoreTrace {
    valid: Bit,
    warp: WarpId,
    group: Bits,
    /// The threads of the group that take part.
    mask: Bits,
    /// How many bytes each stores in each column.
    bytes: Bits,
    /// Each thread's address.
    address: Vec<Bits>,
    words: ColumnWords,
    /// Each column's word.
    data: Vec<Bits>,
}

/// A pass. It is the `last` if it leaves its memory no thread of its phase to serve.
#[derive(Clone, Bundle)]
struct PassTrace {
    valid: Bit,
    pc: Bits,
    last: Bit,
    shared: Bit,
    cached: Bit,
    local: Bit,
    constant: Bit,
    store: Bit,
}

/// Counts the pass, and names what it does. Only the counters are hardware.
#[hardware]
pub fn report(
    m: &Module,
    config: &Config,
    details: &Details,
    Valid { valid, value: pass }: &Valid<Pass>,
    data: &[Bits],
    routed: &Routed,
) -> Events {
    let Details { header, addresses, checked, .. } = details;
    let (word, warp, target) = (header.word, header.warp, pass.target);
    let passing = valid.select(any_of(target.each()), low());
    let (store, atomic) = (word.is(Opcode::St), word.is(Opcode::Atom));
    let mut events = Events::default();

    let bytes =
        Size::ALL.iter().map(|size| number(count_width(WORD_BYTES), size.bytes().min(WORD_BYTES)));
    let stores = StoreTrace {
        valid: passing & store,
        warp,
        group: header.group,
        mask: pass.served,
        bytes: routed.tag.size.choose(&Vec::from_iter(bytes)),
        address: addresses.clone(),
        words: pass.words,
        data: data.to_vec(),
    };
    if config.has_atomics() {
        m.wire("trace_atomic", StoreTrace { valid: passing & atomic, ..stores.clone() });
        let threads = pass.served.count_ones();
        events.count(Counter::Atomics, (passing & atomic).select(threads, threads.zeroed()));
    }
    m.wire("trace_store", stores);

    let local = (pass.served & checked.local).any();
    let has_phases = !local & !target.constant;
    let phase = phase_of(config, quarter_of(pass.first), extra_operands(word).gate(has_phases));
    let last = (pass.left & phase & invert_if(!target.shared, checked.shared)).none();
    let valid = passing & !atomic;
    let Memories { shared, constant, .. } = target;
    let cached = target.cached & !word.is(Opcode::Fence);
    m.wire(
        "trace_pass",
        PassTrace { valid, pc: header.pc, last, shared, cached, local, constant, store },
    );
    let (shared, cached) = (valid & shared, valid & cached);
    events.count(Counter::SharedPasses, shared);
    events.count(Counter::SharedAccesses, shared & last);
    events.count(Counter::LoadRequests, cached & !store);
    events.count(Counter::LoadAccesses, cached & !store & last);
    events.count(Counter::StoreRequests, cached & store);
    events.count(Counter::StoreAccesses, cached & store & last);
    events
}

//! Stream buffers. Each adds one cycle of latency.

use super::Stream;
use crate::build::{CallSite, require};
use crate::netlist::STAGE_CHECK;
use crate::{
    Bit, Bits, Bundle, Collision, MAX_ASYNC_DEPTH, Module, count_width, hardware, index_width,
};

#[hardware]
impl<T: Bundle> Stream<T> {
    /// One register, at full throughput. The consumer's ready passes through to the producer.
    #[track_caller]
    pub fn stage(self, m: &Module, name: &str) -> Stream<T> {
        let _site = CallSite::enter();
        let m = m.group(name);
        let valid = m.register("valid", 1, 0);
        let payload = m.unreset_register("payload", self.payload.clone());
        let ready = m.forward("ready", Bit::zero(1));

        let has_room = !valid.value() | ready.value();
        let enters = self.accept(has_room);
        valid.load_when(has_room, self.valid);
        payload.load_when(enters, self.payload);

        m.assert(STAGE_CHECK, (enters & valid.value()).implies(ready.value()));
        Stream { valid: valid.value(), payload: payload.value(), ready }
    }

    /// Two registers, at full throughput, with no combinational path in either direction.
    #[track_caller]
    pub fn skid(self, m: &Module, name: &str) -> Stream<T> {
        let _site = CallSite::enter();
        let m = m.group(name);
        let valid = m.register("valid", 1, 0);
        let payload = m.unreset_register("payload", self.payload.clone());
        let has_spare = m.register("has_spare", 1, 0);
        let ready = m.forward("ready", Bit::zero(1));

        let enters = self.accept(!has_spare.value());
        let has_room = !valid.value() | ready.value();
        let spare = m.capture("spare", enters & !has_room, self.payload.clone());
        let offered = has_spare.value() | self.valid;
        has_spare.load(offered & !has_room);
        valid.load_when(has_room, offered);
        payload.load_when(has_room & offered, has_spare.value().select(spare, self.payload));

        m.assert("spare_waits_behind_a_payload", has_spare.value().implies(valid.value()));
        Stream { valid: valid.value(), payload: payload.value(), ready }
    }

    /// A FIFO of `depth` entries, whose ready does not depend on the consumer's.
    ///
    /// Full throughput takes two entries or more. Up to 64 are LUT RAM, and more are block RAM.
    #[track_caller]
    pub fn queue(self, m: &Module, name: &str, depth: usize) -> Stream<T> {
        let _site = CallSite::enter();
        require!(depth > 0, "the queue `{name}` needs at least one entry");
        let m = m.group(name);
        let count = m.register("count", count_width(depth), 0);
        let front = m.forward("front", self.payload.clone());
        let (valid, ready) = (count.value().any(), m.forward("ready", Bit::zero(1)));
        let pushes = self.accept(count.value().ne(depth as u64));
        let pops = valid & ready.value();
        let step =
            pops.select(Bits::ones(count_width(depth)), Bits::constant(count_width(depth), 1));
        count.load_when(pushes ^ pops, count.value() + step);

        front.drive(if depth == 1 {
            m.capture("entry", pushes, self.payload)
        } else {
            ring(&m, depth, pushes, pops, count.value(), self.payload)
        });
        m.assert("count_is_within_depth", count.value().le(depth as u64));
        Stream { valid, payload: front.value(), ready }
    }
}

/// A queue's storage. Returns the oldest entry.
#[hardware]
fn ring<T: Bundle>(m: &Module, depth: usize, pushes: Bit, pops: Bit, count: Bits, entry: T) -> T {
    let width = index_width(depth);
    let after = |index: Bits| match depth.is_power_of_two() {
        true => index + 1,
        false => (index + 1).gate(index.ne(depth as u64 - 1)),
    };
    let (head, tail) = (m.register("head", width, 0), m.register("tail", width, 0));
    head.load_when(pops, after(head.value()));
    tail.load_when(pushes, after(tail.value()));

    let end = head.value().extend(width + 2) + count.extend(width + 2);
    let wrapped = end.ge(depth as u64).select(end - depth as u64, end);
    m.assert("head_is_in_range", head.value().le(depth as u64 - 1));
    m.assert("tail_is_count_past_head", wrapped.eq(tail.value().extend(width + 2)));

    if depth <= MAX_ASYNC_DEPTH || entry.bit_count() == 0 {
        let entries = m.table("entries", depth, entry.clone());
        entries.write(pushes, tail.value(), entry);
        entries.read(head.value())
    } else {
        let entries = m.memory("entries", depth, entry.bit_count(), Collision::New);
        entries.write(pushes, tail.value(), entry.to_bits());
        entry.with_bits(entries.read(pushes | pops, pops.select(after(head.value()), head.value())))
    }
}

//! Fair choice among requesters, within the cycle.

use super::Stream;
use crate::build::{CallSite, require};
use crate::{Bit, Bits, Bundle, Module, hardware, lowest_one, one_hot_select};

/// Grants one requester a cycle, starting after the last one served. `served` says that this
/// cycle's grant is taken, and may depend on the grant.
#[hardware]
#[track_caller]
pub fn round_robin(m: &Module, request: Bits, served: Bit) -> Bits {
    let _site = CallSite::enter();
    if request.width() == 1 {
        return request;
    }
    let last = m.register("last", request.width(), 0);
    let later = request & above(last.value());
    let grant = lowest_one(later.any().select(later, request));
    last.load_when(served & request.any(), grant);

    m.assert("grant_was_requested", (grant & !request).none());
    m.assert("one_is_granted", request.any().implies(grant.any() & (grant & (grant - 1)).none()));
    m.cover("wrapped_around", served & request.any() & later.none());
    grant
}

/// The bits above the one that is set.
fn above(one_hot: Bits) -> Bits {
    -(one_hot << 1)
}

/// Merges streams in round-robin order. While the output is stalled, the choice stays.
#[hardware]
#[track_caller]
pub fn arbitrate<T: Bundle>(m: &Module, name: &str, mut inputs: Vec<Stream<T>>) -> Stream<T> {
    let _site = CallSite::enter();
    require!(!inputs.is_empty(), "the arbiter `{name}` needs at least one input");
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    let m = m.group(name);
    let request = Bits::pack(inputs.iter().map(|input| input.valid));
    let payload = m.forward("payload", inputs[0].payload.clone());
    let (valid, ready) = (request.any(), m.forward("ready", Bit::zero(1)));

    let stalled = m.register("stalled", inputs.len(), 0);
    let still_waiting = stalled.value() & request;
    let grant = round_robin(&m, still_waiting.any().select(still_waiting, request), ready.value());
    stalled.load(grant.gate(!ready.value()));

    let mut choices = Vec::new();
    for (input, granted) in inputs.into_iter().zip(grant.bits()) {
        input.accept(granted & ready.value());
        choices.push((granted, input.payload));
    }
    payload.drive(one_hot_select(&choices));
    Stream { valid, payload: payload.value(), ready }
}

//! The load/store unit's own constant cache, for `ldc`.
//!
//! A pass takes two cycles. It stalls until it hits and there is room for its answer.

use crate::cache::Fill;
use crate::cache::l1::Response;
use crate::cache::read_only::{Geometry, LineRead, ReadOnlyInputs, read_only_cache};
use crate::common::*;

#[derive(Clone, Bundle)]
pub struct ConstantPass {
    /// The address in constant memory.
    pub address: Bits,
    pub tag: Bits,
}

pub struct ConstantPort {
    pub response: Stream<Response>,
    pub read: Stream<LineRead>,
    pub idle: Bit,
}

#[hardware]
pub fn constant_port(
    m: &Module,
    config: &Config,
    passes: Stream<ConstantPass>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> ConstantPort {
    let resting = m.register("constant_resting", 1, 0);
    let ConstantPass { address, tag } = passes.payload;
    let lookup =
        Valid { valid: passes.valid & !resting.value(), value: quotient(address, WORD_BYTES) };
    let inputs = ReadOnlyInputs {
        lookup: lookup.clone(),
        may_look: lookup.valid,
        may_demand: high(),
        may_prefetch: high(),
        invalidate,
        fill,
    };
    let (cache, read) =
        read_only_cache(m, "constant_cache", config, Geometry::constants(config), inputs);
    resting.load(lookup.valid | cache.waiting & !cache.hit);

    let found = Response { data: cache.item, tag };
    let (hit, _) = m.stream("constant_hit", cache.hit, found);
    passes.accept(hit.fires());
    let answer = |Response { data, tag }| Response { data: data.repeat(config.banks), tag };
    let response = hit.stage(m, "constant_answer").map(answer);
    ConstantPort { idle: cache.idle & !response.valid, response, read }
}

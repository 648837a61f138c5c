//! The links between the SMs and the crossbar, whose wires take `link_latency` cycles there and back.
//!
//! Say `link_latency` is 100. A request that leaves its SM in cycle 0 reaches the crossbar in cycle 50. If its
//! slice takes it at once, its credit is back at the SM in cycle 100. That credit is also an acknowledgement: a
//! fence waits until all have come back. An answer takes 50 cycles too, and needs no credit, as an SM never refuses one.

use crate::cache::{Fill, MemoryRequest};
use crate::common::*;

/// The way from each SM to the crossbar.
#[hardware]
pub fn outward(
    m: &Module,
    config: &Config,
    requests: Vec<Stream<MemoryRequest>>,
) -> Vec<Link<MemoryRequest>> {
    let (there, back) = (config.link_latency.div_ceil(2), config.link_latency / 2);
    let links = requests.into_iter().enumerate().map(|(n, request)| {
        let link = link(m, &format!("from_sm{n}"), request, there, back);
        // Lockstep reads this, to learn when the other SMs can see a store.
        let sent = link.arriving.fires().select(link.arriving.payload.command.write, low());
        m.wire(&format!("trace_sent{n}_valid"), sent);
        link
    });
    links.collect()
}

/// The way back to each SM.
#[hardware]
pub fn homeward(m: &Module, config: &Config, fills: Vec<Valid<Fill>>) -> Vec<Valid<Fill>> {
    let delay = |(n, fill)| delay_line(m, &format!("to_sm{n}"), fill, config.link_latency / 2);
    fills.into_iter().enumerate().map(delay).collect()
}

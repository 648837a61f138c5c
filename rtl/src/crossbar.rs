//! A crossbar from any number of requesters to any number of ports, and its return path.
//!
//! Both are combinational. A port serves the first requester that wants it, so a requester is
//! refused when an earlier one wants the same port, or when that port is not ready.

use crate::common::*;

/// So many requesters are each compared with every other, which is quicker than waiting for the
/// winners. That grows with the square of their number.
const FEW: usize = 8;

#[derive(Clone, Bundle)]
pub struct Request<T: Bundle> {
    pub valid: Bit,
    pub port: Bits,
    pub payload: T,
}

/// Whether requesters with equal payloads share one turn at a port.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Broadcast,
    Exclusive,
}

pub struct Crossed<T: Bundle> {
    /// The requesters that are served in this cycle.
    pub granted: Bits,
    pub ports: Vec<Valid<T>>,
}

/// There is a port for each bit of `ready`.
pub fn crossbar<T: Bundle>(
    parent: &Module,
    name: &str,
    sharing: Sharing,
    requests: Vec<Request<T>>,
    ready: Bits,
) -> Crossed<T> {
    let m = &parent.child("crossbar", name);
    let requests = m.input("request", requests);
    let ready = m.input("port_ready", ready);

    let asking = those(&requests, |request| request.valid);
    let wanted: Vec<_> = requests.iter().map(|request| request.port).collect();
    let payloads: Vec<_> = requests.iter().map(|request| request.payload.clone()).collect();
    let rivals = partition_by(asking, &wanted, ready.width());

    let winners: Vec<_> =
        rivals.iter().map(|&rivals| first_member(rivals).choose(&payloads)).collect();
    let first_in_line = match sharing {
        Sharing::Exclusive => union(rivals.iter().map(|&rivals| lowest_one(rivals))),
        Sharing::Broadcast if requests.len() <= FEW => those(0..requests.len(), |n| {
            let Request { port, payload, .. } = &requests[n];
            let ahead = requests[..n].iter().map(|other| {
                (other.valid & other.port.eq(*port), other.payload.to_bits().eq(payload.to_bits()))
            });
            first_of(ahead, high())
        }),
        Sharing::Broadcast => those(&requests, |request| {
            request.port.choose(&winners).to_bits().eq(request.payload.to_bits())
        }),
    };
    let port_is_ready = those(&wanted, |&port| ready.bit_at(port));
    let granted = m.wire("served", asking & first_in_line & port_is_ready);

    m.cover("conflict", (asking & !first_in_line).any());
    let ports =
        rivals.iter().zip(winners).map(|(rivals, value)| Valid { valid: rivals.any(), value });
    Crossed { granted: m.output("granted", granted), ports: m.output("port", ports.collect()) }
}

/// Gives each requester the reply of the port that it names.
pub fn crossbar_return(
    parent: &Module,
    name: &str,
    from: Vec<Bits>,
    replies: Vec<Bits>,
) -> Vec<Bits> {
    let m = &parent.child("crossbar_return", name);
    let from = m.input("port", from);
    let replies = m.input("reply", replies);
    m.output("data", from.iter().map(|port| port.choose(&replies)).collect())
}

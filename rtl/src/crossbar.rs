//! A crossbar from any number of requesters to any number of ports, and its return path.
//!
//! Say requesters 0, 1 and 2 want ports 3, 1 and 3. Port 1 serves requester 1, and port 3 serves requester
//! 0, which comes first. Requester 2 is refused and must ask again. With [`Sharing::Broadcast`] it is served
//! too, if its payload is the same as requester 0's.
//!
//! Both directions are combinational. A requester is also refused while its port is not ready.

use crate::common::*;

/// Up to this many requesters are each compared with all those before them, which is quicker than
/// waiting for each port's winner. Beyond it that would be too large, as it grows with the square.
const FEW: usize = 8;

#[derive(Clone, Bundle)]
pub struct CrossbarRequest<T: Bundle> {
    /// The requester wants a port in this cycle.
    pub valid: Bit,
    /// The number of the port that it wants.
    pub port: Bits,
    /// What it sends there.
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

/// Gives each port to the lowest-numbered requester that wants it, within the cycle. There is a port for
/// each bit of `ready`.
#[hardware]
pub fn crossbar<T: Bundle>(
    parent: &Module,
    name: &str,
    sharing: Sharing,
    requests: Vec<CrossbarRequest<T>>,
    ready: Bits,
) -> Crossed<T> {
    let m = &parent.child("crossbar", name);
    let requests = m.input("request", requests);
    /// A bit for each port, set if it can take a request.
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
            let CrossbarRequest { port, payload, .. } = &requests[n];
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
    let served = asking & first_in_line & port_is_ready;

    m.cover("conflict", (asking & !first_in_line).any());
    let ports =
        rivals.iter().zip(winners).map(|(rivals, value)| Valid { valid: rivals.any(), value });
    Crossed { granted: m.output("granted", served), ports: m.output("port", ports.collect()) }
}

/// Gives each requester the reply of the port that it names.
#[hardware]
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

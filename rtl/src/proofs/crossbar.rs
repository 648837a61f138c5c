//! The crossbar in both its kinds, and its return path.

use super::Proof;
use super::ghost::free_index;
use crate::common::*;
use crate::crossbar::{CrossbarRequest, Sharing, crossbar, crossbar_return};

pub const PROOF: Proof = Proof {
    name: "crossbar",
    claim: "serves each port's first requester, and loses, copies and misroutes nothing",
    small: |_| {},
    harness,
};

const PAYLOAD_BITS: usize = 4;

/// As the register file's readers have it.
const OPERAND_REQUESTERS: usize = 5;
const REGISTER_BANKS: usize = 4;

#[hardware]
fn check(m: &Module, sharing: Sharing, requesters: usize, ports: usize) {
    let request = |n| {
        let m = &m.group(&format!("request{n}"));
        let payload = m.input("payload", Bits::zero(PAYLOAD_BITS));
        CrossbarRequest {
            valid: m.input("valid", low()),
            port: free_index(m, "port", ports),
            payload,
        }
    };
    let requests: Vec<_> = (0..requesters).map(request).collect();
    let ready = m.input("ready", Bits::zero(ports));
    let crossed = crossbar(m, "crossbar", sharing, requests.clone(), ready);

    // Each port replies with what it was sent.
    let replies = crossed.ports.iter().map(|port| port.value).collect();
    let wanted = requests.iter().map(|request| request.port).collect();
    let returned = crossbar_return(m, "return", wanted, replies);

    let port = free_index(m, "watched_port", ports);
    let asking = those(&requests, |request| request.valid & request.port.eq(port));
    let granted = those(&requests, |request| request.port.eq(port)) & crossed.granted;
    let delivered = port.choose(&crossed.ports);
    let carried = those(&requests, |request| request.payload.eq(delivered.value));
    let answered = those(requests.iter().zip(returned), |(it, reply)| it.payload.eq(reply));
    let first = lowest_one(asking);
    let due = match sharing {
        Sharing::Exclusive => first,
        Sharing::Broadcast => asking & carried,
    };

    m.assert("port_is_used_only_when_wanted", delivered.valid.eq(asking.any()));
    m.assert("port_carries_the_first_request", (first & !carried).none());
    m.assert("grants_exactly_what_is_delivered", granted.eq(due.gate(ready.bit_at(port))));
    m.assert("replies_reach_their_requesters", (granted & !answered).none());
    m.cover("every_port_served_at_once", all_of(crossed.ports.iter().map(|it| it.valid)));
    if sharing == Sharing::Broadcast {
        m.cover("one_turn_served_everyone", granted.all());
    }
}

#[hardware]
fn harness(m: &Module, config: &Config) -> String {
    let (lanes, banks) = (config.memory_lanes().max(config.banks), config.banks);
    check(&m.group("exclusive"), Sharing::Exclusive, OPERAND_REQUESTERS, REGISTER_BANKS);
    check(&m.group("broadcast"), Sharing::Broadcast, lanes, banks);
    format!("{OPERAND_REQUESTERS} by {REGISTER_BANKS}, and {lanes} by {banks} with broadcast")
}

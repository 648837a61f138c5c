//! The register file of a compact machine, which has three readers and one writer in place of five and two.
//!
//! The memory collector borrows the port of operand `y`, which additions leave idle. Say an `fmul` and a store are
//! both being collected. The store reads only in the cycles between that `fmul` and the next instruction. Beside
//! an `iadd`, it reads its address in one cycle and its data in the next.
//!
//! In the same way, loads and the narrow lanes write only in cycles in which the integer and FMA lanes do not.

use super::ARITHMETIC_READS;
use super::register_file::{ReadReply, RegisterAddress, RegisterWrite, register_file};
use crate::common::*;

/// The reader whose port the memory collector borrows.
const LENDER: usize = 1;

/// Takes the first of the `requests` that is valid. Gives also which that is, one-hot.
#[hardware]
fn first_valid<T: Bundle>(requests: &[Valid<T>]) -> (Valid<T>, Bits) {
    let (last, earlier) = requests.split_last().expect("a port has a user");
    let value = first_of(earlier.iter().map(|it| (it.valid, it.value.clone())), last.value.clone());
    let asking = those(requests, |it| it.valid);
    (Valid { valid: asking.any(), value }, lowest_one(asking))
}

/// The register file behind shared ports, which to its users is like [`register_file`] with more conflicts.
#[hardware]
pub fn with_shared_ports(
    m: &Module,
    config: &Config,
    mut reads: Vec<Valid<RegisterAddress>>,
    writes: [Valid<RegisterWrite>; 2],
) -> (Vec<ReadReply>, Bits, Events) {
    let sharers = [vec![reads[LENDER].clone()], reads.split_off(ARITHMETIC_READS)].concat();
    let (shared_read, reader) = first_valid(&sharers);
    reads[LENDER] = shared_read;
    let (write, writer) = first_valid(&writes);
    let (mut replies, _, events) = register_file(m, config, reads, vec![write]);

    let ReadReply { granted, data } = replies[LENDER];
    let mut shared =
        reader.gate(granted).bits().into_iter().map(|granted| ReadReply { granted, data });
    replies[LENDER] = shared.next().expect("the lender comes first");
    replies.extend(shared);
    (replies, writer, events)
}

//! Shared memory: banks a word wide, each with its own row address.
//!
//! A load answers in the next cycle. It stalls while the last answer is refused, and while an
//! atomic operation, or with ECC a store of part of a word, is between its read and its write.
//!
//! The upper rows may be arrays of their own, which a launch can lend to the L1.

use heddle_isa::control::FaultKind;

use crate::atomic::{Atomic, HeldRequest, StepReply, atomic_unit};
use crate::cache::l1::Response;
use crate::common::*;
use crate::ecc::{self, ArrayAccess, ArrayWrite, Arrays};

#[derive(Clone, Bundle)]
pub struct SharedRequest {
    /// It is a store or an atomic operation.
    pub write: Bit,
    pub atomic: Option<Valid<Atomic>>,
    /// For each bank. With ECC, one that no thread wants must not be read.
    pub rows: Vec<Valid<Bits>>,
    /// A word for each bank: what it stores, or its operands.
    pub data: Bits,
    /// A bit for each byte that it changes.
    pub strobe: Bits,
    /// Returned with a load's data.
    pub tag: Bits,
}

pub struct SharedMemory {
    pub response: Stream<Response>,
    /// What the L1 has read of its loan.
    pub lent_data: Option<Bits>,
    pub events: Events,
}

/// What each bank has read, for its own `accesses`; and for the L1's, which are valid during a `loan`.
#[hardware]
fn banks(
    m: &Module,
    config: &Config,
    accesses: Vec<ArrayAccess>,
    loan: Option<Valid<ArrayAccess>>,
) -> (Bits, Option<Bits>, Events) {
    let [kept_rows, all_rows] =
        [config.kept_shared_bytes(), config.shared_bytes].map(|it| it / config.sector_bytes());
    let mut kept = Arrays::new(m, config, kept_rows);
    let Some(Valid { valid: lending, value: l1 }) = loan else {
        let data =
            accesses.into_iter().enumerate().map(|(n, it)| kept.add(&format!("bank{n}"), it));
        return (Bits::pack(data), None, kept.events(&[(FaultKind::SharedMemoryError, high())]));
    };
    let mut lendable = Arrays::new(&m.group("lendable"), config, all_rows - kept_rows);
    let read = accesses.into_iter().enumerate().map(|(n, access)| {
        let ([lower, upper], was_upper) =
            access.divide(m, &format!("bank{n}"), kept_rows, all_rows);
        let word = |write: ArrayWrite| ArrayWrite {
            data: write.data.chunks(WORD_BITS)[n],
            strobe: write.strobe.chunks(WORD_BYTES)[n],
            ..write
        };
        let upper =
            lending.select(ArrayAccess { write: l1.write.clone().map(word), ..l1.clone() }, upper);
        let [lower, upper] =
            [kept.add(&format!("bank{n}"), lower), lendable.add(&format!("bank{n}"), upper)];
        (was_upper.select(upper, lower), upper)
    });
    let (own, lent): (Vec<_>, Vec<_>) = read.unzip();
    let mut events = kept.events(&[(FaultKind::SharedMemoryError, high())]);
    events.include(
        lendable.events(&[(FaultKind::SharedMemoryError, !lending), (FaultKind::L1Error, lending)]),
    );
    (Bits::pack(own), Some(Bits::pack(lent)), events)
}

#[hardware]
pub fn shared_memory(
    parent: &Module,
    config: &Config,
    request: Stream<SharedRequest>,
    loan: Option<Valid<ArrayAccess>>,
) -> SharedMemory {
    let m = &parent.child("shared_memory", "shared_memory");
    let (request, loan) = (m.input_stream("request", request), m.input("loan", loan));
    let SharedRequest { write, atomic, rows, data, strobe, tag } = request.payload.clone();
    let reply = m.forward("reply", StepReply::shape(data));
    let held = HeldRequest { valid: request.valid, write, data, strobe, atomic };
    let step = atomic_unit(m, config, held, reply.value(), false);

    let (load, has_room) = m.stream("load", step.valid & !step.write, tag);
    let partial = (step.valid & step.write).select(ecc::is_partial(config, step.strobe), low());
    let merging = m.register("merging", 1, 0);
    let fetching = partial & !merging.value() & has_room;
    merging.load(fetching);
    let storing = step.valid & step.write & partial.implies(merging.value());
    request.accept(step.last & (storing | load.fires()));

    let merged = ecc::merge(reply.value().old.value, step.data, step.strobe);
    let words = partial.select(merged, step.data).chunks(WORD_BITS).into_iter();
    let accesses =
        words.zip(step.strobe.chunks(WORD_BYTES)).zip(rows).map(|((data, strobe), row)| {
            ArrayAccess {
                write: Valid {
                    valid: storing & strobe.any(),
                    value: ArrayWrite { row: row.value, data, strobe },
                },
                read: Valid {
                    valid: (load.fires() | fetching) & (row.valid | Bits::from(!config.ecc)),
                    ..row
                },
                hold: !has_room,
            }
        });
    let (data, lent_data, events) = banks(m, config, accesses.collect(), loan);

    let answered = m.delay("read_for_an_atomic", load.fires() & !step.last);
    let old = Valid { valid: answered, value: data };
    reply.drive(StepReply { taken: storing | load.fires(), old, answered });
    SharedMemory {
        response: m
            .output_stream("response", load.stage(m, "answer").map(|tag| Response { data, tag })),
        lent_data: m.output("lent_data", lent_data),
        events: m.output("event", events),
    }
}

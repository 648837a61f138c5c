//! The operand collector of the tensor unit, and the way back for its results.
//!
//! ```text
//! queue ─► 1. ask the banks ─► 2. queue their data ─► the tensor unit ─► 3. write back
//! ```
//!
//! An `mma` reads up to ten registers, two at a time. It pairs an even register with an odd one, since those never
//! share a bank. So `mma r8, r0, r4, r12` reads `r0` with `r13`, `r1` with `r12`, `r2` with `r15`, `r3` with `r14`, and then
//! `r4` with `r5`. A register that the instruction lacks is sent as zeros.
//!
//! Each of those five *rounds* takes a cycle for each beat. It stalls while another collector has the bank, and while
//! the tensor unit has no room.

use heddle_isa::field;
use heddle_isa::tensor::ROUNDS;

use super::collector::{Collecting, collect};
use super::register_file::{ReadReply, RegisterAddress, RegisterWrite, WarpWrite};
use super::second_port::LateWrite;
use crate::common::*;
use crate::pipeline::*;
use crate::tensor::tensor_unit;

/// How many beats can wait for the unit: enough to read one in every cycle.
const WAITING_BEATS: usize = 5;
/// How many instructions can be between this collector and the end of their write-back.
const UNDER_WAY: usize = 4;

#[derive(Clone, Bundle)]
pub struct TensorCollected {
    pub reads: Vec<Valid<RegisterAddress>>,
    /// The oldest instruction has all its operands.
    pub finished: Bit,
}

/// Where an instruction's results go.
#[derive(Clone, Bundle)]
struct ProductDestination {
    instruction: Completion,
    register_base: Bits,
    register: Bits,
    executed: ThreadMask,
}

/// A beat whose operands are on their way.
#[derive(Clone, Bundle)]
struct GrantedBeat {
    mode: TensorMode,
    /// For each operand, the lanes in which it is not zero.
    masks: [Bits; 2],
}

/// Stage 1: ask the banks for the next beat of two registers. Gives also whether that is the instruction's last.
#[hardware]
fn ask_banks(
    m: &Module,
    config: &Config,
    operation: &TensorOperation,
    active: Bit,
    replies: &[ReadReply],
) -> (Collecting, GrantedBeat, Bit) {
    let &TensorOperation { word, register_base: base, executed, .. } = operation;
    let beat_done = m.forward("beat_done", low());
    let beat = wrapping_counter(m, "beat", config.beats(), beat_done.value());
    let ends_round = beat.eq(config.beats() as u64 - 1);
    let round = wrapping_counter(m, "round", ROUNDS, beat_done.value() & ends_round);

    let [rows, columns, sums] = extra_fragments(word);
    let operand = |first: Bits, more: Bits, element: Bits| Valid {
        valid: !is_rz(first) & (element & !more).none(),
        value: RegisterAddress { base, register: first | element.extend(first.width()), beat },
    };
    let (is_last_round, element) = (round.top(), round.low(rows.width()));
    let of_b = [element, element ^ 1].map(|it| operand(word.get(field::B_REGISTER), columns, it));
    let of_a_and_c = [
        operand(word.get(field::A), rows, element),
        operand(word.get(field::C), sums, element ^ 1),
    ];
    let wanted = is_last_round.select(of_b, of_a_and_c);
    let collecting = collect(m, active, &wanted, replies);
    beat_done.drive(collecting.done);

    let beat = GrantedBeat {
        mode: TensorMode { product: word.get(field::PRODUCT), saturate: word.get(field::SATURATE) },
        masks: wanted.map(|it| executed.part(beat, config.lanes).gate(it.valid)),
    };
    (collecting, beat, is_last_round & ends_round)
}

/// Stage 2: keep each operand as it arrives, and then queue the two together.
#[hardware]
fn queue_operands(
    m: &Module,
    collecting: &Collecting,
    beat: GrantedBeat,
    replies: &[ReadReply],
) -> Stream<TensorOperands> {
    let granted = Valid { valid: collecting.done, value: beat }.delayed(m, "granted", 2);
    let operands = granted.map(|GrantedBeat { mode, masks }| {
        let [left, right] = [0, 1].map(|n| {
            let data = m.capture(["left", "right"][n], collecting.arriving[n], replies[n].data);
            those(data.chunks(WORD_BITS).into_iter().zip(masks[n].bits()), |(it, on)| it.gate(on))
        });
        TensorOperands { mode, left, right }
    });
    operands.queue(m, "waiting", WAITING_BEATS)
}

/// Queues the issued `mma`s, reads their registers, and sends them to the tensor unit a beat at a time. It then
/// says where each beat of their results goes.
#[hardware]
fn tensor_collector(
    parent: &Module,
    config: &Config,
    issued: Valid<TensorOperation>,
    replies: Vec<ReadReply>,
    results: Stream<TensorResult>,
) -> (TensorCollected, Stream<TensorOperands>, Stream<LateWrite>) {
    let m = &parent.child("tensor_collector", "tensor_collector");
    let oldest = m.input("issued", issued).queue(m, "queue", tensor_queue_depth(config));
    let replies = m.input("reply", replies);
    let results = m.input_stream("result", results);

    let [beats, products] = [("beats", WAITING_BEATS), ("products", UNDER_WAY)]
        .map(|(name, count)| Credits::new(m, name, count));
    let active = oldest.valid & beats.any() & products.any();
    let (collecting, beat, is_last) = ask_banks(m, config, &oldest.payload, active, &replies);
    let operands = queue_operands(m, &collecting, beat, &replies);
    let finished = oldest.accept(collecting.done & is_last);

    let TensorOperation { word, warp, entry, register_base, executed } = oldest.payload.clone();
    let (instruction, register) = (Completion { warp, entry }, word.get(field::D));
    let destination = ProductDestination { instruction, register_base, register, executed };
    let destinations =
        Valid { valid: finished, value: destination }.queue(m, "destinations", UNDER_WAY);
    let written = destinations.accept(results.fires().select(results.payload.last, low()));
    beats.update(collecting.done, operands.fires());
    products.update(finished, written);

    m.cover("tensor_unit_had_no_room", oldest.valid & !beats.any());
    m.cover("product_lacked_some_threads", finished & !executed.bits.all());
    let writes = results.map(|result| write_back(config, &destinations.payload, result));
    let collected = TensorCollected { reads: collecting.reads, finished };
    (
        m.output("", collected),
        m.output_stream("operands", operands),
        m.output_stream("write", writes),
    )
}

/// Stage 3: a beat of the results, as the register file's second port takes it.
#[hardware]
fn write_back(
    config: &Config,
    destination: &ProductDestination,
    result: TensorResult,
) -> LateWrite {
    let &ProductDestination { instruction, register_base: base, register: first, executed } =
        destination;
    let TensorResult { element, beat, last, data } = result;
    let address = RegisterAddress { base, register: first | element.extend(first.width()), beat };
    let write = RegisterWrite { address, mask: executed.part(beat, config.lanes), data };
    LateWrite {
        register: Valid {
            valid: !is_rz(first) & write.mask.any(),
            value: WarpWrite { warp: instruction.warp, write },
        },
        predicate: Valid::never(PredicateWrite::shape(config)),
        completion: Valid { valid: last, value: instruction },
    }
}

/// The tensor unit behind its collector.
#[hardware]
pub fn tensor_pipe(
    m: &Module,
    config: &Config,
    issued: Valid<TensorOperation>,
    replies: Vec<ReadReply>,
) -> (TensorCollected, Stream<LateWrite>, Events) {
    let (results, returning) = m.forward_stream("tensor_result", TensorResult::shape(config));
    let (collected, operands, writes) = tensor_collector(m, config, issued, replies, results);
    let (computed, events) = tensor_unit(m, config, operands);
    returning.connect(computed);
    (collected, writes, events)
}

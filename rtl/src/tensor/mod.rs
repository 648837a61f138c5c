//! The tensor unit, which computes D = A × B + C for a whole warp. `docs/tensor.md` says how the matrices lie.
//!
//! ```text
//! operands ─► 1. store them ─► 2. feed the lanes ─► dot products ─► 3. gather a beat ─► results
//! ```
//!
//! Each of D's 128 elements is the dot product of a row of A and a column of B, and each lane computes one in a
//! cycle. With eight lanes, the first cycle gives threads 0 to 7 their first element: rows 0 and 1, each with
//! columns 0, 2, 4 and 6. The whole product takes 16 cycles.
//!
//! It has two *slots* for operands, so that the next product is stored while the lanes work on this one. It stalls
//! while both are full, and while its results are refused.

mod dot_product;
mod terms;

use heddle_isa::Unit;
use heddle_isa::control::Counter;
use heddle_isa::field::Product;
use heddle_isa::tensor::{QUAD, ROUNDS, SUMS};

use self::dot_product::{DotOperands, STAGES, dot_product};
use crate::common::*;
use crate::pipeline::{TensorMode, TensorOperands, TensorResult};

const SLOTS: usize = 2;
/// The most registers that a matrix takes in each thread.
const ELEMENTS: usize = 4;

/// The cycles from the last beat of a product's operands to the first of its results.
pub fn latency(config: &Config) -> usize {
    let first_beat = config.lanes / config.lanes_of(Unit::Tensor);
    first_beat + STAGES + 2
}

/// The operands of two products. Each row of a table is one beat of one register.
struct Matrices {
    a: Table<Bits>,
    b: [Table<Bits>; 2],
    c: Table<Bits>,
}

/// Where the lanes have got to in a product. The first field changes fastest.
#[derive(Clone, Copy, Bundle)]
struct ProductPosition {
    /// Which run of a beat's threads the lanes serve.
    part: Bits,
    /// They compute each thread's odd column.
    odd: Bit,
    beat: Bits,
    /// They compute the rows from 8 on.
    lower: Bit,
    /// The sums are FP16, and two share a register.
    packed: Bit,
}

#[hardware]
impl ProductPosition {
    /// Whether a beat of one of D's registers is whole after this.
    fn ends_beat(self, config: &Config) -> Bit {
        self.part.eq(parts(config) as u64 - 1) & self.packed.implies(self.odd)
    }
}

/// The cycles that the lanes need for a beat's threads.
fn parts(config: &Config) -> usize {
    config.lanes / config.lanes_of(Unit::Tensor)
}

/// Stage 1: write each beat into the free slot. Gives also the products that are whole, the oldest first.
#[hardware]
fn store(
    m: &Module,
    config: &Config,
    operands: Stream<TensorOperands>,
) -> (Matrices, Stream<TensorMode>) {
    let (TensorOperands { mode, left, right }, beats) = (operands.payload.clone(), config.beats());
    let beat = wrapping_counter(m, "arriving_beat", beats, operands.fires());
    let ends_round = beat.eq(beats as u64 - 1);
    let round = wrapping_counter(m, "round", ROUNDS, operands.fires() & ends_round);
    let (whole, has_room) = m.stream("whole", operands.valid & ends_round & round.top(), mode);
    let slot = wrapping_counter(m, "free_slot", SLOTS, whole.fires());
    let taking = operands.accept(has_room);

    let element = round.low(log2(ELEMENTS));
    let [a, c] = [("a", left, element), ("c", right, element ^ 1)].map(|(name, data, element)| {
        let table = m.table(name, SLOTS * ELEMENTS * beats, data);
        table.write(taking & !round.top(), join(slot.append(element), beat, beats), data);
        table
    });
    let b = [("b0", left), ("b1", right)].map(|(name, data)| {
        let table = m.table(name, SLOTS * beats, data);
        table.write(taking & round.top(), join(slot, beat, beats), data);
        table
    });
    m.cover("both_slots_were_full", operands.valid & !has_room);
    (Matrices { a, b, c }, whole.queue(m, "products", SLOTS))
}

/// Stage 2: each lane's row, column and addend. Lanes that need the same row or column share one read of it.
#[hardware]
fn feed(
    config: &Config,
    matrices: &Matrices,
    slot: Bits,
    at: ProductPosition,
    mode: TensorMode,
) -> Vec<DotOperands> {
    let (count, beats) = (config.lanes_of(Unit::Tensor), config.beats());
    let first_lane = join(at.part, low(), count).resize(index_width(WARP_SIZE));
    let in_beat = |element: Bits| join(slot.append(element), at.beat, beats);
    let quad = |beat: Bits, thread: Bits| {
        let place = remainder(quotient(thread, QUAD), config.lanes / QUAD);
        place.choose(&beat.chunks(QUAD * WORD_BITS)).chunks(WORD_BITS)
    };

    let of_a = [low(), high()].map(|later| matrices.a.read(in_beat(later.append(at.lower))));
    let row = |lane: u64| of_a.map(|it| quad(it, first_lane | lane)).concat();
    let rows = Vec::from_iter((0..count as u64).step_by(QUAD).map(row));
    let column = |lane: u64| {
        let holder = join(remainder(first_lane | lane, QUAD).append(at.odd), low(), QUAD);
        let place = join(slot, quotient(holder, config.lanes), beats);
        matrices.b.each_ref().map(|table| quad(table.read(place), holder)).concat()
    };
    let columns = Vec::from_iter((0..count.min(QUAD) as u64).map(column));

    let of_c = matrices.c.read(in_beat(element(at)));
    let addends = at.part.choose(&of_c.chunks(count * WORD_BITS)).chunks(WORD_BITS);
    let lanes = addends.into_iter().enumerate().map(|(lane, word)| DotOperands {
        mode,
        row: rows[lane / QUAD].clone(),
        column: columns[lane % QUAD].clone(),
        addend: (at.packed & at.odd).select(word >> (WORD_BITS / 2), word),
    });
    lanes.collect()
}

/// Which of a thread's registers of C and D holds the sum.
#[hardware]
fn element(at: ProductPosition) -> Bits {
    at.packed.select(low().append(at.lower), at.lower.append(at.odd))
}

/// Stage 3: put the lanes' sums in their places in a beat, which is valid once it is whole.
#[hardware]
fn gather(
    m: &Module,
    config: &Config,
    done: Valid<ProductPosition>,
    sums: &[Bits],
) -> Valid<TensorResult> {
    let Valid { valid, value: at } = done;
    /// The beat's sums so far.
    let gathered = m.unreset_register("gathered", words(config.lanes));
    let words = gathered.value().into_iter().enumerate().map(|(lane, old)| {
        let sum = sums[lane % sums.len()];
        let pair = sum.low(WORD_BITS / 2).append(old.low(WORD_BITS / 2));
        at.part.eq((lane / sums.len()) as u64).select((at.packed & at.odd).select(pair, sum), old)
    });
    let words = Vec::from_iter(words);
    gathered.load_when(valid, words.clone());
    let last = at.odd & at.lower & at.beat.eq(config.beats() as u64 - 1);
    let result =
        TensorResult { element: element(at), beat: at.beat, last, data: Bits::pack(words) };
    Valid { valid: valid & at.ends_beat(config), value: result }
}

/// Multiplies matrices. It takes a warp's registers of A, C and B a beat at a time, and gives those of D in the same
/// way: for the upper eight rows and then the lower, each beat's even columns and then its odd ones.
#[hardware]
pub fn tensor_unit(
    parent: &Module,
    config: &Config,
    operands: Stream<TensorOperands>,
) -> (Stream<TensorResult>, Events) {
    let m = &parent.child("tensor_unit", "tensor_unit");
    let (matrices, oldest) = store(m, config, m.input_stream("operands", operands));
    // The lanes never stall, so they are fed only while the queue of results will have room.
    let depth = 2 + latency(config).div_ceil(parts(config));
    let credits = Credits::new(m, "results", depth);
    let feeding = oldest.valid & credits.any();

    let step = wrapping_counter(m, "step", SUMS / config.lanes_of(Unit::Tensor), feeding);
    let (mode, in_product) = (oldest.payload, quotient(step, parts(config)));
    let position = ProductPosition {
        part: remainder(step, parts(config)),
        odd: in_product.bit(0),
        beat: remainder(quotient(in_product, 2), config.beats()),
        lower: step.top(),
        packed: encodes(mode.product, Product::Packed),
    };
    let slot = wrapping_counter(m, "oldest_slot", SLOTS, oldest.accept(feeding & step.all()));
    let fed = Valid { valid: feeding, value: feed(config, &matrices, slot, position, mode) }.then(
        m,
        "fed",
        |lanes| lanes,
    );
    let lane =
        |(n, value)| dot_product(m, &format!("lane{n}"), Valid { valid: fed.valid, value }).value;
    let sums = Vec::from_iter(fed.value.iter().cloned().enumerate().map(lane));

    let done = delay_line(m, "in_lanes", Valid { valid: feeding, value: position }, 1 + STAGES);
    let results = gather(m, config, done, &sums).queue(m, "results", depth);
    credits.update(feeding.select(position.ends_beat(config), low()), results.fires());
    m.cover("result_was_refused", results.valid & !results.fires());

    let mut events = Events::default();
    events.count(Counter::TensorCycles, feeding);
    (m.output_stream("result", results), m.output("event", events))
}

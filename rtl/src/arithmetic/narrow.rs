//! The *narrow* lanes: those for conversions, special functions, FP64, shuffles and [custom instructions](custom), of which there are only a few.
//!
//! ```text
//! steps ─► 1. join FP64's words ─► queue ─► 2. feed a few threads a cycle ─► lanes ─► results
//! ```
//!
//! Their steps wait in a queue, so that the operand collector can go on. On `fermi`, `rcp` leaves the collector
//! after its two beats. Its two lanes then need 16 cycles for it, in which other warps can execute eight FMAs.
//!
//! Issue has a credit for each instruction that the queue can hold, so it never overflows. The lanes take six
//! cycles, and those for special functions eight. To keep the results in order, a step of another kind stalls for
//! two cycles after a special function.
//!
//! A compact machine has no queue. The collector holds each step until it has been written back, and the one
//! conversion lane takes a thread only when it has finished the last.

use super::{LATENCY, convert, custom, double, shuffle, special, work};
use crate::common::*;
use crate::pipeline::{LaneWork, Lanes, NarrowResult, NarrowResults, Step, narrow_beats};

/// How many cycles more the special-function lanes take.
const LATE: usize = 2;

/// A step, with the upper words of its operands if the machine has FP64.
#[derive(Clone, Bundle)]
struct WholeStep {
    step: Step,
    upper: Option<[Vec<Bits>; 3]>,
}

/// Stage 1: a register is one word wide, so each FP64 step comes twice, with one word of every operand each
/// time. The first is kept until the second comes.
#[hardware]
fn join_words(
    m: &Module,
    config: &Config,
    Valid { valid, value: step }: Valid<Step>,
) -> Valid<WholeStep> {
    if Lanes::Double.count(config) == 0 {
        return Valid { valid, value: WholeStep { step, upper: None } };
    }
    let is_double = step.lanes.is(Lanes::Double);
    let (is_half, now) =
        (is_double & !step.second, [step.x.clone(), step.y.clone(), step.z.clone()]);
    let earlier = m.capture("first_words", valid.select(is_half, low()), now.clone());
    let pick = |n: usize, is_earlier: Bit| is_earlier.select(earlier[n].clone(), now[n].clone());
    let [x, y, z] = [0, 1, 2].map(|n| pick(n, is_double & !step.upper_first[n]));
    let upper = [0, 1, 2].map(|n| pick(n, step.upper_first[n]));
    Valid {
        valid: valid & !is_half,
        value: WholeStep { step: Step { x, y, z, ..step }, upper: Some(upper) },
    }
}

/// The steps that wait for their lanes, the oldest first.
#[hardware]
fn waiting_steps(m: &Module, config: &Config, step: Valid<WholeStep>) -> Stream<WholeStep> {
    if !config.compact {
        // A shuffle visits each beat twice.
        return step.queue(m, "queue", 2 * narrow_beats(config));
    }
    /// The step that the collector holds has threads that have not been fed yet.
    let unfinished = m.register("unfinished", 1, 0);
    let (held, taken) = m.stream("held", step.valid | unfinished.value(), step.value);
    unfinished.load(held.valid & !taken);
    held
}

/// Stage 2: go through the oldest step's threads, as many in a cycle as there are lanes for it. Gives also
/// the lanes of the beat that are served. A shuffle's first visit only stores a beat, which takes one cycle.
#[hardware]
fn feed(
    m: &Module,
    config: &Config,
    oldest: Stream<WholeStep>,
    must_wait: Bit,
) -> (Valid<WholeStep>, Bits) {
    let WholeStep { step, upper } = oldest.payload.clone();
    /// The first lane of the beat that has not been served yet.
    let next_lane = m.register_of("next_lane", index_of(config.lanes));
    let serving = |count: usize| {
        let part = quotient(next_lane.value(), count);
        let served = those(0..config.lanes, |lane| part.eq((lane / count) as u64));
        (served, next_lane.value().extend(count_width(config.lanes)) + count as u64)
    };
    let only_stores = step.lanes.is(Lanes::Shuffle) & !step.second;
    let built = Lanes::NARROW.into_iter().filter(|lanes| lanes.count(config) > 0);
    let kinds =
        built.map(|lanes| (step.lanes.is(lanes) & !only_stores, serving(lanes.count(config))));
    let (served, after) = first_of(kinds, serving(config.lanes));

    let is_late = Lanes::Special.are(step.lanes, config);
    /// For each of the last two cycles, whether the special-function lanes were fed.
    let recently_late = m.register("recently_late", LATE, 0);
    let feeding = oldest.valid.select((is_late | recently_late.value().none()) & !must_wait, low());
    recently_late.load(recently_late.value().append(feeding.select(is_late, low())).low(LATE));
    next_lane.load_when(feeding, remainder(after, config.lanes));
    oldest.accept(feeding.select(after.top(), low()));

    let thread = step.thread | next_lane.value().extend(step.thread.width());
    (Valid { valid: feeding, value: WholeStep { step: Step { thread, ..step }, upper } }, served)
}

fn of_one_word(config: &Config, lower: Bits, predicate: Bit) -> NarrowResult {
    let upper = (Lanes::Double.count(config) > 0).then(|| Bits::zero(WORD_BITS));
    NarrowResult { lower, upper, predicate }
}

/// The conversion lanes, which share one decoder.
#[hardware]
fn convert_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Vec<NarrowResult> {
    let convert_control = convert::ConvertControl::decode(step.value.word);
    let lanes = work(&step, Lanes::Convert.count(config)).map(|(n, share)| {
        let input = share
            .map(|it| convert::ConvertInput { control: convert_control, operands: it.operands });
        of_one_word(config, convert::lane(m, &format!("convert{n}"), input), low())
    });
    lanes.collect()
}

/// The one conversion lane of a compact machine, for the lane of the beat that is `served`. Gives also
/// whether it is busy.
#[hardware]
fn serial_convert_lane(
    m: &Module,
    config: &Config,
    Valid { valid, value: step }: Valid<Step>,
    served: Bits,
) -> (Valid<NarrowResults>, Bit) {
    let control = convert::ConvertControl::decode(step.word);
    let input = convert::ConvertInput { control, operands: step.share(1)[0].operands };
    let converted = convert::serial_lane(m, "convert0", Valid { valid, value: input });
    let busy = set_register(m, "converting", valid, converted.valid);
    let served = m.capture("being_converted", valid, served);
    let values = |data| vec![of_one_word(config, data, low()); config.lanes];
    (converted.map(|data| NarrowResults { served, values: values(data) }), busy)
}

/// The special-function lanes, which share one decoder.
#[hardware]
fn special_lanes(m: &Module, config: &Config, step: Valid<Step>) -> Vec<NarrowResult> {
    let special_control = special::SpecialControl::decode(step.value.word);
    let lanes = work(&step, Lanes::Special.count(config)).map(|(n, share)| {
        let input = share
            .map(|it| special::SpecialInput { control: special_control, operand: it.operands[1] });
        of_one_word(config, special::lane(m, &format!("special{n}"), input), low())
    });
    lanes.collect()
}

/// The FP64 lanes, which share one decoder.
#[hardware]
fn double_lanes(
    m: &Module,
    config: &Config,
    step: Valid<Step>,
    [x, y, z]: [Vec<Bits>; 3],
) -> Vec<NarrowResult> {
    let double_control = double::DoubleControl::decode(step.value.word);
    let count = Lanes::Double.count(config);
    let upper_words = Step { x, y, z, ..step.value.clone() }.share(count);
    let lanes = work(&step, count).map(|(n, share)| {
        let input = share.map(|LaneWork { operands, predicate, .. }| double::DoubleInput {
            control: double_control.clone(),
            operands: [0, 1, 2].map(|which| upper_words[n].operands[which].append(operands[which])),
            predicate,
        });
        let double::DoubleOutput { data, predicate } =
            double::lane(m, &format!("double{n}"), input);
        NarrowResult { lower: data.low(WORD_BITS), upper: Some(data.high(WORD_BITS)), predicate }
    });
    lanes.collect()
}

/// The custom lanes, whose results wait for those of every step that was `fed` to the others. Gives also whether
/// the next step must wait for them.
#[hardware]
fn custom_turns(
    m: &Module,
    config: &Config,
    fed: Valid<Step>,
    served: Bits,
) -> (Valid<NarrowResults>, Bit) {
    let is_custom = fed.value.lanes.is(Lanes::Custom);
    /// For each of the last eight cycles, whether other lanes were fed.
    let recently_other = m.register("recently_other", LATENCY + LATE, 0);
    recently_other.load(
        recently_other.value().append(fed.valid.select(!is_custom, low())).low(LATENCY + LATE),
    );
    let step = Valid { valid: fed.valid.select(is_custom, low()), ..fed };
    let custom::CustomLanes { result, has_room, is_busy } =
        custom::custom_lanes(m, config, step, served, recently_other.value().any());
    let results = result.map(|(served, words)| {
        let values = Vec::from_iter(words.into_iter().map(|word| of_one_word(config, word, low())));
        NarrowResults { served, values: values.repeat(config.lanes / values.len()) }
    });
    (results, is_custom.select(!has_room, is_busy))
}

/// The narrow lanes of a partition, behind their queue. The results of a step come a few threads at a time.
#[hardware]
pub fn narrow_lanes(parent: &Module, config: &Config, step: Valid<Step>) -> Valid<NarrowResults> {
    let m = &parent.child("narrow_lanes", "narrow");
    let oldest = waiting_steps(m, config, join_words(m, config, m.input("step", step)));
    let must_wait = m.forward("must_wait", low());
    let (Valid { valid, value: WholeStep { step, upper } }, served) =
        feed(m, config, oldest, must_wait.value());
    let steps_of =
        |lanes| Valid { valid: valid.select(step.lanes.is(lanes), low()), value: step.clone() };
    let leaving = |name, lanes, cycles, values: Vec<NarrowResult>| {
        let has_result = steps_of(lanes).valid & step.lanes.is(Lanes::Shuffle).implies(step.second);
        let due = delay_line(m, name, Valid { valid: has_result, value: served }, cycles);
        due.map(|served| NarrowResults {
            served,
            values: values.repeat(config.lanes / values.len()),
        })
    };

    let shuffled = shuffle::shuffle(m, config, steps_of(Lanes::Shuffle)).into_iter();
    let shuffled = shuffled.map(|it| of_one_word(config, it.data, it.in_range)).collect();
    let mut kinds = vec![leaving("in_shuffle", Lanes::Shuffle, shuffle::latency(config), shuffled)];
    if Lanes::Special.count(config) > 0 {
        let values = special_lanes(m, config, steps_of(Lanes::Special));
        kinds.push(leaving("in_special", Lanes::Special, LATENCY + LATE, values));
    }
    if let Some(upper) = upper {
        let values = double_lanes(m, config, steps_of(Lanes::Double), upper);
        kinds.push(leaving("in_double", Lanes::Double, LATENCY, values));
    }
    let (converted, mut busy) = if config.compact {
        serial_convert_lane(m, config, steps_of(Lanes::Convert), served)
    } else {
        let values = convert_lanes(m, config, steps_of(Lanes::Convert));
        (leaving("in_convert", Lanes::Convert, LATENCY, values), low())
    };
    if Lanes::Custom.count(config) > 0 {
        let fed = Valid { valid, value: step.clone() };
        let (results, is_not_its_turn) = custom_turns(&m.group("custom"), config, fed, served);
        kinds.push(results);
        busy |= is_not_its_turn;
    }
    must_wait.drive(busy);
    let results = first_of(kinds.into_iter().map(|it| (it.valid, it)), converted);
    m.output("result", delay_line(m, "later", results, config.lane_latency))
}

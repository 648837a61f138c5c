//! One FMA lane against the golden model's soft float, with gaps and with results refused.

use std::collections::VecDeque;

use heddle_isa::field::{self, Rounding};
use heddle_isa::{Config, Instruction, Opcode};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::harness::{Bench, Checked, expect, require};
use crate::generate::lone_bits::Float;

const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const BIAS: i32 = 127;

/// Runs of ones and zeros make long carries and exact ties, which random bits almost never do.
fn fraction(random: &mut impl Rng) -> u32 {
    let mut edge = || FRACTION >> random.random_range(0..=FRACTION_BITS);
    let (run, other) = (edge() ^ edge(), edge());
    *[0, FRACTION, run, !run, run ^ other, random.random()].choose(random).unwrap_or(&0) & FRACTION
}

fn float(random: &mut impl Rng, exponent: i32) -> u32 {
    u32::from(random.random::<bool>()) << 31
        | (exponent.clamp(0, 255) as u32) << FRACTION_BITS
        | fraction(random)
}

/// FP32 operands of a multiply-add whose product lands anywhere, the ends of the range above all, with an addend that
/// overlaps it or cancels it.
pub fn fma_operands(random: &mut impl Rng) -> [u32; 3] {
    if random.random() {
        return Float::SINGLE.multiply_add(random).map(|it| it as u32);
    }
    let mut exponent = || match random.random_range(0..4) {
        0 => random.random_range(-26..3),
        1 => random.random_range(252..258),
        _ => random.random_range(0..256),
    };
    let (first, product, any) = (exponent(), exponent(), exponent());
    let (a, b) = (float(random, first), float(random, product + BIAS - first.clamp(0, 255)));
    let overlapping = product + random.random_range(-52..30);
    let c = match random.random_range(0..8) {
        0 => float(random, any),
        1 => u32::from(random.random::<bool>()) << 31,
        2 | 3 => (-f32::from_bits(a) * f32::from_bits(b))
            .to_bits()
            .wrapping_add_signed(random.random_range(-2..3)),
        _ => float(random, overlapping),
    };
    if random.random() { [a, b, c] } else { [b, a, c] }
}

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    // The GPU counts on this, since its integer lanes wait as long.
    let latency = config.fma_stages as u64;
    let mut offered = None;
    let mut in_flight = VecDeque::new();
    let mut last_refusal = None;

    while bench.stimulating() || !in_flight.is_empty() {
        if offered.is_none() && bench.stimulating() && bench.sometimes("offer") {
            let sources = fma_operands(&mut bench.random);
            let rounding = Rounding::ALL[bench.random.random_range(0..Rounding::ALL.len())];
            let (flush, saturate) =
                (bench.random.random_ratio(1, 4), bench.random.random_ratio(1, 8));
            for (port, value) in ["operands_a", "operands_b", "operands_c"].into_iter().zip(sources)
            {
                bench.set(port, value);
            }
            bench.set("operands_rounding", rounding as u64);
            bench.set("operands_flush", flush);
            bench.set("operands_saturate", saturate);
            let instruction = Instruction::new(Opcode::Ffma)
                .with(field::ROUNDING, rounding)
                .with(field::FLUSH, flush)
                .with(field::SATURATE, saturate);
            offered = Some((instruction, sources));
        }
        bench.set("operands_valid", offered.is_some());
        let taking = bench.sometimes("take");
        bench.set("result_ready", taking);

        if let Some(&(_, accepted)) = in_flight.front()
            && last_refusal < Some(accepted)
        {
            let age = bench.cycle() - accepted;
            let what = format_args!("`result_valid`, after {age} of {latency} cycles,");
            expect(what, bench.get("result_valid"), (age == latency).into())?;
        }
        last_refusal = if taking { last_refusal } else { Some(bench.cycle()) };
        if bench.is("result_valid") {
            require(!in_flight.is_empty(), "`result_valid` is high, but no result is due")?;
            let ((instruction, sources), _) = in_flight[0];
            let (expected, _) = crate::evaluate(instruction, sources, false, false);
            let [a, b, c] = sources;
            expect(
                format_args!("`{instruction}` of {a:#010x}, {b:#010x} and {c:#010x}"),
                bench.get("result"),
                expected.into(),
            )?;
            in_flight.drain(..usize::from(taking));
        }
        let ready = bench.is("operands_ready");
        require(ready || !taking, "`operands_ready` is low, though `result_ready` is high")?;
        in_flight.extend(offered.take_if(|_| ready).map(|operation| (operation, bench.cycle())));
        bench.step()?;
        bench.expect_progress()?;
    }
    Ok(())
}

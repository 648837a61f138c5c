//! The tensor unit against the golden model, with gaps and with results refused.

use std::collections::VecDeque;

use heddle_isa::field::{self, Product};
use heddle_isa::{Config, Instruction, Opcode, Slot, WARP_SIZE};
use rand::Rng;

use super::harness::{Bench, Checked, expect, expect_words, require};
use crate::evaluate::evaluate_product;
use crate::generate::matrices::matrices;
use crate::generate::values::pick;
use crate::model::Lanes;

/// Each round's left and right operand, as a matrix and one of its registers.
const ROUNDS: [[(usize, usize); 2]; heddle_isa::tensor::ROUNDS] =
    [[(0, 0), (2, 1)], [(0, 1), (2, 0)], [(0, 2), (2, 3)], [(0, 3), (2, 2)], [(1, 0), (1, 1)]];

/// One beat of the results.
struct Due {
    word: Instruction,
    element: usize,
    beat: usize,
    last: bool,
    data: Vec<u8>,
}

pub fn check(bench: &mut Bench, config: &Config) -> Checked {
    let beats = WARP_SIZE / config.lanes;
    let bytes = |register: &Lanes, beat: usize| {
        Vec::from_iter(
            register[beat * config.lanes..][..config.lanes].iter().flat_map(|it| it.to_le_bytes()),
        )
    };
    let (mut waiting, mut due, mut offered) = (VecDeque::new(), VecDeque::<Due>::new(), false);
    let mut last_result = 0;

    while bench.stimulating() || !due.is_empty() {
        if waiting.is_empty() && bench.stimulating() {
            let (product, saturate) =
                (pick(&mut bench.random, Product::ALL), bench.random.random());
            let word = Instruction::new(Opcode::Mma)
                .with(field::PRODUCT, product)
                .with(field::SATURATE, saturate);
            let operands = matrices(&mut bench.random, product);
            for round in ROUNDS {
                waiting.extend(
                    (0..beats)
                        .map(|beat| (word, round.map(|(it, n)| bytes(&operands[it][n], beat)))),
                );
            }
            let (sums, each) = (evaluate_product(word, &operands), word.registers_in(Slot::D) / 2);
            for (lower, beat) in (0..2).flat_map(|lower| (0..beats).map(move |beat| (lower, beat)))
            {
                due.extend((each * lower..each * (lower + 1)).map(|element| {
                    let last = element + 1 == 2 * each && beat + 1 == beats;
                    Due { word, element, beat, last, data: bytes(&sums[element], beat) }
                }));
            }
        }
        offered = !waiting.is_empty() && (offered || bench.sometimes("offer"));
        bench.set("operands_valid", offered);
        if let Some((word, [left, right])) = waiting.front().filter(|_| offered) {
            bench.set("operands_mode_product", word.bits(field::PRODUCT.span));
            bench.set("operands_mode_saturate", word.get(field::SATURATE));
            bench.set_bytes("operands_left", left);
            bench.set_bytes("operands_right", right);
        }
        let taking = bench.sometimes("take");
        bench.set("result_ready", taking);

        if bench.is("result_valid") {
            require(!due.is_empty(), "`result_valid` is high, but no result is due")?;
            let Due { word, element, beat, last, data } = &due[0];
            for (port, value) in [
                ("result_element", *element),
                ("result_beat", *beat),
                ("result_last", (*last).into()),
            ] {
                expect(format_args!("`{port}`"), bench.get(port), value as u64)?;
            }
            let what = format_args!("beat {beat} of register {element} of `{word}`");
            expect_words(what, &bench.get_bytes("result_data"), data)?;
            due.drain(..usize::from(taking));
            last_result = bench.cycle();
        }
        if offered && bench.is("operands_ready") {
            (offered, last_result) = (false, bench.cycle());
            waiting.pop_front();
        }
        bench.step()?;
        bench.expect_progress_since(last_result)?;
    }
    Ok(())
}

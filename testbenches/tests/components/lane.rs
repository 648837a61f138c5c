//! Streams instructions through a lane that never stalls, and holds it to the golden model.

use std::collections::VecDeque;

use heddle_hdl::{Design, Options, Simulator};
use heddle_isa::{Instruction, Opcode};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug)]
pub struct Vector {
    pub instruction: Instruction,
    /// `a`, `b`, `c` and `ps`. Those for which the lane has no port are left out.
    pub inputs: [u64; 4],
}

/// Gives how many vectors were right, or describes the first that was not. Some cycles are idle.
pub fn check(
    design: &Design,
    latency: usize,
    vectors: impl Iterator<Item = Vector>,
    expected: impl Fn(Vector) -> u64,
) -> Result<usize, String> {
    let options = Options { seed: Some(1), ..Options::default() };
    let mut lane = Simulator::new(design, options).unwrap();
    let [valid, instruction, result] =
        ["valid", "instruction", "result"].map(|name| lane.port(name).unwrap());
    let inputs = ["a", "b", "c", "ps"].map(|name| lane.port(name).ok());
    let predicate = lane.port("pd").unwrap_or(result);

    let mut random = ChaCha8Rng::seed_from_u64(0);
    let cycles = vectors
        .flat_map(|vector| [None, Some(vector)].into_iter().skip(random.random_ratio(7, 8).into()));
    let (mut in_flight, mut checked) = (VecDeque::from(vec![None; latency]), 0);
    for next in cycles.chain(vec![None; latency]) {
        lane.set(valid, next.is_some().into());
        if let Some(vector) = next {
            lane.set(instruction, vector.instruction.0 as u64);
            for (port, value) in inputs.into_iter().zip(vector.inputs) {
                port.into_iter().for_each(|port| lane.set(port, value));
            }
        }
        in_flight.push_back(next);
        if let Some(vector) = in_flight.pop_front().flatten() {
            let tests = vector.instruction.opcode() == Some(Opcode::Dsetp);
            let (got, wanted) =
                (lane.get(if tests { predicate } else { result }), expected(vector));
            if got != wanted {
                let Vector { instruction, inputs } = vector;
                return Err(format!(
                    "`{instruction}` of {inputs:x?} gives {got:x}, not {wanted:x}"
                ));
            }
            checked += 1;
        }
        lane.step().unwrap();
    }
    Ok(checked)
}

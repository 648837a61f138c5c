//! A custom lane, whose results have no model. The same operands must give the same result whenever they come,
//! which a lane that loses, repeats or mixes up its operations does not manage for long.

use std::collections::{HashMap, VecDeque};

use heddle_isa::Config;
use rand::Rng;

use super::harness::{Bench, Checked, require};

/// How many sets of operands take turns.
const POOL: usize = 64;
const PORTS: [&str; 4] = ["operands_function", "operands_a", "operands_b", "operands_c"];

fn operands(bench: &mut Bench) -> [u64; 4] {
    PORTS.map(|port| {
        // Short numbers too, which a unit may finish sooner.
        let width = bench.width(port);
        let bits = if bench.random.random() { width } else { bench.random.random_range(1..=width) };
        bench.random_bits(bits)
    })
}

pub fn check(bench: &mut Bench, _: &Config) -> Checked {
    let mut pool: [_; POOL] = std::array::from_fn(|_| operands(bench));
    let mut first_results = HashMap::new();
    let mut offered = None;
    let mut in_flight = VecDeque::new();
    let mut last_result = 0;

    while bench.stimulating() || offered.is_some() || !in_flight.is_empty() {
        if offered.is_none() && bench.stimulating() && bench.sometimes("offer") {
            let place = bench.random.random_range(0..POOL);
            if bench.random.random_ratio(1, 16) {
                first_results.remove(&pool[place]);
                pool[place] = operands(bench);
            }
            offered = Some(pool[place]);
        }
        // What a lane sees between two offers means nothing.
        let shown = offered.unwrap_or_else(|| operands(bench));
        PORTS.into_iter().zip(shown).for_each(|(port, value)| bench.set(port, value));
        bench.set("operands_valid", offered.is_some());
        let taking = bench.sometimes("take");
        bench.set("result_ready", taking);

        let ready = bench.is("operands_ready");
        in_flight.extend(offered.take_if(|_| ready));
        if bench.is("result_valid") {
            require(!in_flight.is_empty(), "`result_valid` is high, but no result is due")?;
            let (result, asked @ [function, a, b, c]) = (bench.get("result"), in_flight[0]);
            let (first, cycle) = *first_results.entry(asked).or_insert((result, bench.cycle()));
            require(
                result == first,
                format_args!(
                    "`custom{function}` of {a:#010x}, {b:#010x} and {c:#010x} is {result:#010x}, but it was \
                     {first:#010x} in cycle {cycle}"
                ),
            )?;
            in_flight.drain(..usize::from(taking));
        }
        if bench.is("result_valid") || offered.is_none() && in_flight.is_empty() {
            last_result = bench.cycle();
        }
        bench.step()?;
        bench.expect_progress_since(last_result)?;
    }
    Ok(())
}

//! From the inputs that ABC found to a waveform of every signal, by simulating them in Yosys.

use serde_json::{Value, json};

use super::Counterexample;
use super::model::{Graph, MODEL};
use crate::export::Scratch;
use crate::tool::Run;
use crate::{Error, Tool};

/// Where ABC leaves them: a line for the latches, then one of all the graph's inputs for each frame.
pub const INPUTS: &str = "counterexample.aiw";

const WITNESS: &str = "counterexample.yw";
const WAVEFORM: &str = "counterexample.vcd";

/// The same as a Yosys witness trace. Some inputs of the graph are the design's, and others give
/// the first value of its state.
fn witness(frames: &[&str], map: &Value) -> Option<Value> {
    let (ports, state) = (map["inputs"].as_array()?, map["inits"].as_array()?);
    let bits = ports.iter().map(|bit| (bit, false)).chain(state.iter().map(|bit| (bit, true)));
    let signals = bits.clone().map(|(bit, only_at_first)| {
        json!({ "path": bit["path"], "offset": bit["offset"], "width": 1, "init_only": only_at_first })
    });
    let steps = frames.iter().enumerate().map(|(number, frame)| {
        let given = bits.clone().filter(|&(_, only_at_first)| number == 0 || !only_at_first);
        let value = |(bit, _): (&Value, bool)| {
            frame.as_bytes().get(bit["input"].as_u64()? as usize).map(|&digit| char::from(digit))
        };
        // The first signal is the last digit.
        Some(json!({ "bits": given.rev().map(value).collect::<Option<String>>()? }))
    });
    Some(json!({
        "format": "Yosys Witness Trace",
        "clocks": [{ "path": ["\\clk"], "edge": "posedge", "offset": 0 }],
        "signals": signals.collect::<Vec<_>>(),
        "steps": steps.collect::<Option<Vec<_>>>()?,
    }))
}

/// The counterexample to the assertions in `graph`.
pub fn replay(scratch: &Scratch, graph: &Graph) -> Result<Counterexample, Error> {
    let inputs = scratch.read(INPUTS)?;
    let frames: Vec<_> = inputs.lines().skip(1).take_while(|line| !line.starts_with('#')).collect();
    let witness = witness(&frames, &graph.map)
        .ok_or_else(|| Tool::Abc.failed("its counterexample does not fit the design"))?;
    scratch.add(WITNESS, &witness.to_string())?;
    let script =
        format!("read_rtlil {MODEL}; sim -q -hdlname -timescale 1ns -r {WITNESS} -vcd {WAVEFORM}");
    let log = Tool::Yosys.run(scratch.path(), ["-q", "-p", &script])?;
    if !log.lines().any(|line| line.contains("Assert") && line.contains("failed")) {
        return Err(Tool::Yosys.failed(&format!("the counterexample fails nothing in it\n{log}")));
    }
    // The first frame is the reset.
    Ok(Counterexample { cycle: frames.len().saturating_sub(2), waveform: scratch.read(WAVEFORM)? })
}

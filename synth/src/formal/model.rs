//! From Verilog to the graphs that ABC reads.

use heddle_hdl::{Design, Direction, verilog_name};
use serde_json::Value;

use crate::export::Scratch;
use crate::tool::Run;
use crate::{Error, Tool};

pub const ASSERTIONS: &str = "assertions";
pub const COVERS: &str = "covers";
/// The design as Yosys has it while its signals are still words, for replaying inputs.
pub const MODEL: &str = "model.il";

const TOP: &str = "formal";
const SCRIPT: &str = "formal.ys";

/// A cover is reached where the assertion of its opposite fails.
const COVER_AS_ASSERTION: &str = r#"
(* techmap_celltype = "$cover" *)
module cover_as_assertion (input A, input EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
"#;

/// A top module that holds the design in reset for the first cycle, and leaves its inputs free.
fn wrapper(design: &Design, module: &str) -> String {
    let top = &design.modules()[0];
    let inputs = top.ports.iter().filter(|port| port.direction == Direction::Input);
    let inputs: Vec<_> = inputs.map(|port| (verilog_name(&port.name), port.width)).collect();
    let ports: String =
        inputs.iter().map(|(name, width)| format!(", input [{}:0] {name}", width - 1)).collect();
    let implicit = [("clk", top.has_clock), ("reset", top.has_reset)];
    let implicit = implicit.into_iter().filter_map(|(name, used)| used.then_some(name));
    let connected = implicit.chain(inputs.iter().map(|(name, _)| &**name));
    let connections: Vec<_> = connected.map(|name| format!(".{name}({name})")).collect();
    format!(
        "module {TOP} (input clk{ports});
           reg reset = 1;
           always @(posedge clk) reset <= 0;
           {module} {module} ({});
         endmodule\n",
        connections.join(", ")
    )
}

/// Writes [`MODEL`], and a graph with its map for each of [`ASSERTIONS`] and [`COVERS`].
pub fn build(scratch: &Scratch, design: &Design, starts_at_zero: bool) -> Result<(), Error> {
    scratch.add("formal.v", &wrapper(design, scratch.top()))?;
    scratch.add("cover.v", COVER_AS_ASSERTION)?;
    let files: Vec<_> = scratch.files.iter().map(|file| &*file.name).collect();
    let files = files.join(" ");
    let write = |name| {
        format!(
            "aigmap; opt_clean; write_aiger -B -zinit -no-startoffset -ywmap {name}.json {name}.aig"
        )
    };
    let (assertions, covers) = (write(ASSERTIONS), write(COVERS));
    let first_values = if starts_at_zero { "setundef -zero -init" } else { "" };
    // No pass here optimises: one that did would pick a value for state that starts undefined, and
    // drop a cover that is constant.
    let script = format!(
        "read_verilog -sv -formal formal.v {files}
         hierarchy -check -top {TOP}
         proc -norom -noopt
         flatten
         memory_collect
         chformal -lower
         opt_clean
         memory_map -formal -keepdc
         {first_values}
         write_rtlil {MODEL}
         techmap
         opt_clean
         setundef -undriven -anyseq
         design -save checks
         chformal -cover -remove
         {assertions}
         design -load checks
         chformal -assert -remove
         techmap -map cover.v t:$cover
         techmap t:$logic_not
         {covers}\n"
    );
    scratch.add(SCRIPT, &script)?;
    Tool::Yosys.run(scratch.path(), ["-q", "-q", "-s", SCRIPT]).map(drop)
}

/// What a graph's inputs and outputs stand for.
pub struct Graph {
    pub name: &'static str,
    /// The name of each output's check.
    pub outputs: Vec<String>,
    /// As Yosys's `write_aiger -ywmap` gives it.
    pub map: Value,
}

impl Graph {
    pub fn read(scratch: &Scratch, name: &'static str) -> Result<Self, Error> {
        let unreadable = || Tool::Yosys.failed("its map of the checks cannot be read");
        let map: Value = serde_json::from_str(&scratch.read(&format!("{name}.json"))?)
            .map_err(|_| unreadable())?;
        let paths = map["asserts"].as_array().ok_or_else(unreadable)?;
        let outputs = paths.iter().map(check_name).collect::<Option<_>>().ok_or_else(unreadable)?;
        Ok(Self { name, outputs, map })
    }
}

/// A path starts at the wrapper's instance, and ends in a label such as `assert_has_room`.
fn check_name(path: &Value) -> Option<String> {
    let steps = path.as_array()?.iter().skip(1).map(|step| step.as_str()?.strip_prefix('\\'));
    let mut steps: Vec<_> = steps.collect::<Option<_>>()?;
    let label = steps.last_mut()?;
    (_, *label) = label.split_once('_')?;
    Some(steps.join("."))
}

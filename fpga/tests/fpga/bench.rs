//! A rust-hdl testbench whose every cycle is then played to the block's exported Verilog, in Icarus.

use std::fs;
use std::process::Command;
use std::sync::mpsc;

use heddle_synth::Tool;
use rust_hdl_core::prelude::*;
use tempfile::TempDir;

type ClockOf<B> = fn(&mut B) -> &mut Signal<In, Clock>;

/// The ports of the top block, with their values.
#[derive(Default)]
struct Ports {
    depth: usize,
    clock: String,
    inputs: Vec<(String, usize, VerilogLiteral)>,
    outputs: Vec<(String, usize, VerilogLiteral)>,
}

impl Probe for Ports {
    fn visit_start_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth += 1;
    }

    fn visit_end_scope(&mut self, _: &str, _: &dyn Block) {
        self.depth -= 1;
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        let port = (name.to_owned(), signal.bits(), signal.verilog());
        match signal.kind() {
            _ if self.depth > 1 => {}
            _ if signal.descriptor().name == Clock::descriptor().name => self.clock = port.0,
            AtomKind::InputParameter => self.inputs.push(port),
            AtomKind::OutputParameter => self.outputs.push(port),
            _ => {}
        }
    }
}

pub struct Bench<B> {
    sim: Sim<B>,
    block: Option<Box<B>>,
    clock: ClockOf<B>,
    cycles: Vec<Ports>,
}

impl<B: Block> Bench<B> {
    /// The block, to set its inputs.
    pub fn drive(&mut self) -> &mut B {
        self.block.as_mut().unwrap()
    }

    /// The block, once it has settled.
    pub fn see(&mut self) -> &B {
        self.block = Some(self.sim.wait(1, self.block.take().unwrap()).unwrap());
        self.drive()
    }

    pub fn tick(&mut self) {
        let mut ports = Ports::default();
        self.see().accept("top", &mut ports);
        self.cycles.push(ports);
        for level in [true, false] {
            (self.clock)(self.drive()).next = level.into();
            self.see();
        }
    }

    pub fn tick_until(&mut self, holds: impl Fn(&B) -> bool) {
        for _ in 0..100 {
            if holds(self.see()) {
                return;
            }
            self.tick();
        }
        panic!("the block never got there");
    }
}

/// What a script did.
pub struct Recording {
    pub verilog: String,
    cycles: Vec<Ports>,
}

/// Runs `script` in rust-hdl's simulator.
pub fn record<B: Block + Send + 'static>(
    mut block: B,
    clock: ClockOf<B>,
    script: fn(&mut Bench<B>),
) -> Recording {
    block.connect_all();
    let verilog = generate_verilog(&block);
    let (send, receive) = mpsc::channel();
    let mut simulation = Simulation::new();
    simulation.add_testbench(move |sim: Sim<B>| {
        let block = Some(sim.init()?);
        let mut bench = Bench { sim, block, clock, cycles: Vec::new() };
        script(&mut bench);
        bench.tick();
        send.send(bench.cycles).unwrap();
        bench.sim.done(bench.block.unwrap())
    });
    simulation.run(Box::new(block), 1_000_000).unwrap();
    Recording { verilog, cycles: receive.recv().unwrap() }
}

impl Recording {
    /// The outputs on which the Verilog differs, a line each.
    pub fn differences(&self) -> String {
        let Ports { clock, inputs, outputs, .. } = &self.cycles[0];
        let mut text = format!("module bench;\nreg {clock} = 0;\n");
        let mut wiring = format!(".{clock}({clock})");
        for (kind, ports) in [("reg", inputs), ("wire", outputs)] {
            for (name, width, _) in ports {
                text += &format!("{kind} [{}:0] {name};\n", width - 1);
                wiring += &format!(", .{name}({name})");
            }
        }
        text += &format!("top block ({wiring});\ninitial begin\n#1;\n");
        for (cycle, ports) in self.cycles.iter().enumerate() {
            text.extend(ports.inputs.iter().map(|(name, _, value)| format!("{name} = {value};\n")));
            text += "#1;\n";
            for (name, _, value) in &ports.outputs {
                text +=
                    &format!("if ({name} !== {value}) $display(\"{name} in cycle {cycle}\");\n");
            }
            text += &format!("{clock} = 1; #1 {clock} = 0;\n");
        }
        text += "$display(\"done\");\nend\nendmodule\n";

        let folder = TempDir::with_prefix("heddle test ").unwrap();
        fs::write(folder.path().join("bench.v"), text + &self.verilog).unwrap();
        let [mut icarus, mut vvp] = [Tool::Icarus, Tool::Vvp].map(|tool| tool.command().unwrap());
        let run = |command: &mut Command| {
            let output = command.current_dir(folder.path()).output().unwrap();
            assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        run(icarus.args(["-g2005", "-o", "bench.vvp", "bench.v"]));
        let printed = run(vvp.arg("bench.vvp"));
        printed.trim_end().strip_suffix("done").expect("the bench ends").to_owned()
    }

    #[track_caller]
    pub fn check_export(&self) {
        assert_eq!(self.differences(), "");
    }
}

//! Writes what holds state: registers, and the instances of memories and of other modules.

use rustc_hash::FxHashMap;

use super::body::{Form, Statement};
use super::expression::{Expression, literal};
use super::module::{Context, Writer};
use super::{Library, emit, memory, range, verilog_name};
use crate::Design;
use crate::netlist::{Clocking, NodeId, Op, Origin, Register, Scope, ScopeKind, Signal};

impl Writer<'_> {
    /// Gives a net to each register, and to each word that is read from a memory.
    pub fn declare_state(&mut self, initial_state: bool) {
        let definition = self.definition;
        for (id, node) in (0..).zip(&definition.nodes) {
            let net = match node.op {
                _ if !self.live.has(id) => continue,
                Op::Register(index) => {
                    let (net, note) = self.given[&id].clone();
                    let mut code = format!("  reg  {}{net};\n", range(node.width));
                    if initial_state {
                        let reset = definition.registers[index as usize].reset.clone();
                        emit!(
                            code,
                            "  initial {net} = {};",
                            literal(node.width, &reset.unwrap_or_default())
                        );
                    }
                    let (docs, aliases) = (note.docs.clone(), self.aliases(id, &net));
                    let form = Form::Declare { net: net.clone(), code };
                    let made = self.source.nodes[id as usize].origin;
                    self.statements.push(Statement { docs, aliases, ..Statement::new(made, form) });
                    net
                }
                Op::ClockedRead { memory, .. } | Op::AsyncRead(memory) => {
                    let (reads, name) = (
                        &self.live.reads[memory as usize],
                        &definition.memories[memory as usize].name,
                    );
                    let port = reads.binary_search(&id).ok().filter(|_| reads.len() > 1);
                    let port = port.map(|port| format!("_read{port}")).unwrap_or_default();
                    self.net(id, Some(format!("{name}{port}_data")))
                }
                _ => continue,
            };
            self.known[id as usize] = Expression::atom(net);
        }
    }

    /// If the design resets itself, gives the declaration and the driver of the wire that joins both resets.
    pub fn join_resets(&mut self) -> [String; 2] {
        let Some(own) = self.definition.resets_itself() else { return Default::default() };
        self.reset = self.names.claim("any_reset");
        let (joined, own) = (&self.reset, self.value(own));
        [
            format!(
                "\n  // The design is reset from outside, and also by its own `{own}`.\n  wire {joined};\n"
            ),
            format!("  assign {joined} = reset | {own};\n"),
        ]
    }

    /// `declares` tells the names inside the module, which Verilator wants the instance not to have.
    /// Returns the name that the instance gets, and its text.
    pub fn instantiate(
        &mut self,
        module: &str,
        name: &str,
        connections: Vec<(String, String)>,
        declares: impl Fn(&str) -> bool,
    ) -> (String, String) {
        let clashes =
            |name: &str| declares(name) || connections.iter().any(|(port, _)| port == name);
        let mut name = verilog_name(name);
        while clashes(&name) || self.names.contains(&name) {
            name += "_unit";
        }
        self.names.claim(&name);
        let list = Vec::from_iter(connections.iter().map(|(port, to)| format!(".{port}({to})")));
        let code = match list.len() {
            ..=2 => format!("  {module} {name} ({});", list.join(", ")),
            _ => format!("  {module} {name} (\n    {}\n  );", list.join(",\n    ")),
        };
        (name, code)
    }

    /// Gives a wire to every output of every instance, used or not, and returns their names.
    pub fn declare_instance_outputs(&mut self, design: &Design) -> Vec<Vec<String>> {
        let definition = self.definition;
        let nodes: FxHashMap<&Op, NodeId> = (0..)
            .zip(&definition.nodes)
            .filter(|(_, node)| matches!(node.op, Op::InstanceOutput { .. }))
            .map(|(id, node)| (&node.op, id))
            .collect();
        let mut all = Vec::new();
        for (instance, child) in (0..).zip(&definition.instances) {
            let inside = &design.definitions[child.definition];
            let declare = |(port, output): (u32, &Signal)| {
                let name = format!("{}_{}", child.name, output.name);
                let Some(&id) = nodes.get(&Op::InstanceOutput { instance, port }) else {
                    return self.new_wire(&name, inside.node(output.node).width);
                };
                let net = self.net(id, Some(name));
                self.known[id as usize] = Expression::atom(net.clone());
                if let Some(wire) = self.wires.get_mut(&net) {
                    let note = &design.sources[child.definition].outputs[port as usize];
                    let remark =
                        note.origin.scope.and_then(|it| self.scopes[it as usize].kind.remark());
                    wire.docs.extend(remark.into_iter().chain(note.docs.iter().copied()));
                }
                net
            };
            all.push((0..).zip(&inside.outputs).map(declare).collect());
        }
        all
    }

    pub fn instances(&mut self, context: &Context, outputs: Vec<Vec<String>>) -> Vec<String> {
        let (design, mut names) = (context.design, Vec::new());
        let instances = self.definition.instances.iter().zip(&self.source.instances);
        for ((instance, &origin), drives) in instances.zip(outputs) {
            let inside = &design.definitions[instance.definition];
            let written = context.written[instance.definition].as_ref().expect("children go first");
            let Clocking { clock, reset } = context.clocking[instance.definition];
            let mut connections = Vec::from_iter(clock.then(|| ("clk".into(), "clk".into())));
            connections.extend(reset.then(|| ("reset".into(), self.reset.clone())));
            for (port, &id) in inside.inputs.iter().zip(&instance.inputs) {
                connections.push((verilog_name(&port.name), self.value_for(Some(port), id)));
            }
            connections
                .extend(inside.outputs.iter().map(|it| verilog_name(&it.name)).zip(drives.clone()));
            let declares = |name: &str| written.declared.contains(name);
            let (name, code) =
                self.instantiate(&written.name, &instance.name, connections, declares);
            names.push(name);

            // The instance belongs where its function was called, and not among that one's comments.
            let makes_it =
                |it: &(_, _)| matches!(it.1, ScopeKind::Call { makes_module: Some(_), .. });
            let call = Scope::chain(&design.scopes, origin.scope).find(makes_it);
            let call = call.filter(|&(id, _)| id >= self.source.first_scope);
            let scope = call.map_or(origin.scope, |(id, _)| design.scopes[id as usize].parent);
            let source = &design.sources[instance.definition];
            let origin = Origin { scope, line: source.origin.line, ..origin };
            let docs = Vec::from_iter(source.docs.first().and_then(|doc| doc.split("\n\n").next()));
            self.statements
                .push(Statement { docs, ..Statement::new(origin, Form::Block { code, drives }) });
        }
        names
    }

    pub fn memories(&mut self, library: &mut Library) {
        let (definition, source) = (self.definition, self.source);
        let all = definition.memories.iter().zip(std::mem::take(&mut self.live.reads));
        for (index, (memory, reads)) in all.enumerate().filter(|(_, (_, reads))| !reads.is_empty())
        {
            let mut ports = Vec::new();
            if let Some(write) = &memory.write {
                let names = ["enable", "address", "data", "mask"].map(|it| format!("write_{it}"));
                ports.extend(names.into_iter().zip([
                    write.enable,
                    write.address,
                    write.data,
                    write.mask,
                ]));
            }
            let mut clocked = Vec::new();
            for (index, &read) in reads.iter().enumerate() {
                let node = definition.node(read);
                let mut connect = |role, id| ports.push((format!("read{index}_{role}"), id));
                if let Op::ClockedRead { port, .. } = node.op {
                    connect("enable", memory.clocked_reads[port as usize].enable);
                    connect("address", memory.clocked_reads[port as usize].address);
                } else {
                    connect("address", node.operands[0]);
                }
                connect("data", read);
                clocked.push(node.operands.is_empty());
            }
            let clock = (memory.write.is_some() || clocked.contains(&true))
                .then(|| ("clk".into(), "clk".into()));
            let ports = ports.into_iter().map(|(port, id)| (port, self.value(id)));
            let connections = clock.into_iter().chain(ports).collect();
            let mask_width =
                memory.write.as_ref().map_or(1, |write| definition.node(write.mask).width);
            let text = memory::module(memory, mask_width, &clocked, library.options.initial_state);
            let module = library.share(&source.name, &source.memory_modules[index], text);
            let declares = |name: &str| memory::NAMES.contains(&name);
            let (_, code) = self.instantiate(&module, &memory.name, connections, declares);

            let [declared, finished] = source.memories[index];
            let drives = reads.iter().map(|&read| self.value(read)).collect();
            let origin = Origin { line: declared.line, ..finished };
            let mut statement = Statement::new(origin, Form::Block { code, drives });
            statement
                .docs
                .extend(declared.scope.and_then(|id| self.scopes[id as usize].kind.remark()));
            self.statements.push(statement);
        }
    }

    /// One block for the registers of each load.
    pub fn registers(&mut self) {
        let (definition, source) = (self.definition, self.source);
        let all = definition.registers.iter().zip(&source.registers);
        let live = Vec::from_iter(all.filter(|(it, _)| self.live.has(it.value)));
        let key =
            |(it, origin): &(&Register, &Origin)| (it.enable, it.reset.is_some(), origin.line);
        for group in live.chunk_by(|a, b| key(a) == key(b)) {
            let (mut resets, mut loads) = (Vec::new(), Vec::new());
            for (register, _) in group {
                let (net, signal) = (self.value(register.value), self.signal(register.value));
                if let Some(reset) = &register.reset {
                    let labels = signal.and_then(|it| it.labels.as_deref());
                    let reset = self.constant(labels, definition.node(register.value).width, reset);
                    resets.push(format!("{net} <= {reset};"));
                }
                loads.push(format!("{net} <= {};", self.value_for(signal, register.next)));
            }
            let (first, &origin) = group[0];
            let mut code = "  always @(posedge clk)\n    ".to_owned();
            if !resets.is_empty() {
                code += &format!("if ({}) {}\n    else ", self.reset, block(&resets));
            }
            if definition.node(first.enable).constant().is_none_or(|it| !it.bit(0)) {
                code += &format!("if ({}) ", self.value(first.enable));
            }
            let form = Form::Block { code: code + &block(&loads), drives: Vec::new() };
            let time = group.iter().map(|(_, it)| it.time).fold(0, u32::max);
            self.statements.push(Statement::new(Origin { time, ..origin }, form));
        }
    }
}

fn block(lines: &[String]) -> String {
    match lines {
        [only] => only.clone(),
        _ => format!("begin\n      {}\n    end", lines.join("\n      ")),
    }
}

//! Writes one definition as a Verilog module: state, then logic, instances, clocked blocks, checks.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::expression::{Expression, express, indexes_operand, literal};
use super::observed::net_name;
use super::{Library, counters, emit, memory, port_list, range, verilog_name};
use crate::Design;
use crate::names::Namespace;
use crate::netlist::{CheckKind, Clocking, Definition, Liveness, NodeId, Op, Register};

/// An unnamed expression that is used once is written in place, up to this length.
const LONGEST_INLINE: usize = 48;

pub(super) struct Context<'a> {
    pub design: &'a Design,
    pub clocking: &'a [Clocking],
    pub written: &'a [Option<Written>],
    pub top_name: &'a str,
}

pub(super) struct Written {
    pub name: String,
    pub body: String,
    /// The names of its instances, in the definition's order.
    pub instances: Vec<String>,
    declared: Namespace,
}

struct Writer<'a> {
    definition: &'a Definition,
    live: Liveness,
    names: Namespace,
    /// The author's name for each node that has one.
    given: FxHashMap<NodeId, String>,
    /// How each node is referred to.
    known: Vec<Expression>,
    text: String,
}

pub(super) fn write(
    context: &Context,
    index: usize,
    name: String,
    library: &mut Library,
) -> Written {
    let definition = &context.design.definitions[index];
    if definition.foreign.is_some() {
        let (body, instances, declared) = Default::default();
        return Written { name, body, instances, declared };
    }
    let mut writer = Writer {
        definition,
        live: Liveness::of(definition),
        names: Namespace::default(),
        given: FxHashMap::default(),
        known: vec![Expression::default(); definition.nodes.len()],
        text: String::new(),
    };
    writer.ports(context.clocking[index]);
    writer.name_wires(context.top_name);
    writer.declare_state(library.options.initial_state);
    let instance_outputs = writer.declare_instance_outputs(context.design);
    writer.logic(library);
    let instances = writer.instances(context, instance_outputs);
    writer.memories(library);
    writer.registers();
    writer.outputs();
    writer.observed();
    writer.checks();
    writer.unknowns();
    Written { name, body: writer.text, instances, declared: writer.names }
}

impl Writer<'_> {
    fn value(&self, id: NodeId) -> String {
        self.known[id as usize].text.clone()
    }

    fn ports(&mut self, clocking: Clocking) {
        let definition = self.definition;
        let mut ports = Vec::new();
        for (name, used) in [("clk", clocking.clock), ("reset", clocking.reset)] {
            self.names.claim(name);
            ports.extend(used.then(|| format!("input  wire {name}")));
        }
        for port in &definition.inputs {
            let name = self.names.claim(&verilog_name(&port.name));
            ports.push(format!("input  wire {}{name}", range(definition.node(port.node).width)));
            self.known[port.node as usize] = Expression::atom(name);
        }
        for port in &definition.outputs {
            let name = self.names.claim(&verilog_name(&port.name));
            ports.push(format!("output wire {}{name}", range(definition.node(port.node).width)));
        }
        self.text = port_list(&ports);
    }

    fn name_wires(&mut self, top_name: &str) {
        // Verilator warns of a signal that hides the top module's name.
        self.names.claim(top_name);
        // A register's own name comes before that of a forward that it drives.
        for register in self.definition.registers.iter().filter(|it| self.live.has(it.value)) {
            let name = verilog_name(&register.name);
            let name =
                if self.names.contains(&name) { format!("{}_reg", register.name) } else { name };
            self.given.insert(register.value, self.names.claim(&name));
        }
        for wire in &self.definition.wires {
            let is_own =
                !matches!(self.definition.node(wire.node).op, Op::Constant(_) | Op::Input(_));
            if is_own && self.live.has(wire.node) && !self.given.contains_key(&wire.node) {
                self.given.insert(wire.node, self.names.claim(&verilog_name(&wire.name)));
            }
        }
    }

    /// Declares the nodes that statements further down drive.
    fn declare_state(&mut self, initial_state: bool) {
        let definition = self.definition;
        for (id, node) in (0..).zip(&definition.nodes).filter(|(id, _)| self.live.has(*id)) {
            let (kind, fallback) = match node.op {
                Op::Register(_) => ("reg ", String::new()),
                Op::ClockedRead { memory, .. } | Op::AsyncRead(memory) => {
                    ("wire", format!("{}_data", definition.memories[memory as usize].name))
                }
                _ => continue,
            };
            let name = self.given.remove(&id).unwrap_or_else(|| self.names.claim(&fallback));
            emit!(self.text, "  {kind} {}{name};", range(node.width));
            if let (&Op::Register(index), true) = (&node.op, initial_state) {
                let value = definition.registers[index as usize].reset.clone().unwrap_or_default();
                emit!(self.text, "  initial {name} = {};", literal(node.width, &value));
            }
            self.known[id as usize] = Expression::atom(name);
        }
    }

    /// For each node, the name of something that it feeds, for temporaries to be named after.
    fn destinations(&self) -> Vec<String> {
        let definition = self.definition;
        let mut names = vec![String::new(); definition.nodes.len()];
        for memory in &definition.memories {
            let write =
                memory.write.iter().flat_map(|it| [it.enable, it.address, it.data, it.mask]);
            for id in
                write.chain(memory.clocked_reads.iter().flat_map(|it| [it.enable, it.address]))
            {
                names[id as usize] = memory.name.clone();
            }
        }
        for instance in &definition.instances {
            instance.inputs.iter().for_each(|&id| names[id as usize] = instance.name.clone());
        }
        for register in &definition.registers {
            names[register.enable as usize] = format!("{}_enable", register.name);
            names[register.next as usize] = format!("{}_next", register.name);
        }
        for signal in definition.outputs.iter().chain(&definition.wires) {
            names[signal.node as usize] = signal.name.clone();
        }
        let spread = |names: &mut [String]| {
            for (id, node) in definition.nodes.iter().enumerate().rev() {
                for &operand in node.operands.iter().filter(|_| self.live.has(id as NodeId)) {
                    if names[operand as usize].is_empty() {
                        names[operand as usize] = names[id].clone();
                    }
                }
            }
        };
        spread(&mut names);
        // Only what feeds nothing else is named after a check.
        for check in &definition.checks {
            if names[check.condition as usize].is_empty() {
                names[check.condition as usize] = check.name.clone();
            }
        }
        spread(&mut names);
        names
    }

    fn logic(&mut self, library: &mut Library) {
        let definition = self.definition;
        let destinations = self.destinations();
        let mut indexed = vec![false; definition.nodes.len()];
        for (_, node) in (0..).zip(&definition.nodes).filter(|(id, _)| self.live.has(*id)) {
            for (position, &operand) in node.operands.iter().enumerate() {
                indexed[operand as usize] |= indexes_operand(definition, node, position);
            }
        }
        for (id, node) in (0..).zip(&definition.nodes) {
            let index = id as usize;
            if !self.live.has(id) || !self.known[index].text.is_empty() {
                continue;
            }
            let given = self.given.remove(&id);
            let must_name = given.is_some() || indexed[index];
            let claim = |names: &mut Namespace| {
                given.unwrap_or_else(|| names.claim(&format!("{}_t", destinations[index])))
            };
            let declaration = format!("  wire {}", range(node.width));
            let name = match node.op {
                Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => {
                    let name = claim(&mut self.names);
                    let (wanted, body) =
                        counters::module(&node.op, definition.node(node.operands[0]).width);
                    let connections = counters::NAMES.map(str::to_owned).into_iter();
                    let connections = connections.zip([self.value(node.operands[0]), name.clone()]);
                    emit!(self.text, "{declaration}{name};");
                    let module = library.share(&wanted, body);
                    self.instantiate(
                        &module,
                        &format!("{name}_counter"),
                        connections.collect(),
                        |_| false,
                    );
                    name
                }
                Op::AddCarry => {
                    // An extra low bit brings the carry in on the same chain.
                    let name = claim(&mut self.names);
                    let chain = self.names.claim(&format!("{name}_chain"));
                    let [a, b, carry] =
                        [0, 1, 2].map(|position| self.value(node.operands[position]));
                    let top = node.width;
                    emit!(
                        self.text,
                        "  wire [{top}:0] {chain} = {{{a}, 1'b1}} + {{{b}, {carry}}};"
                    );
                    emit!(self.text, "{declaration}{name} = {chain}[{top}:1];");
                    name
                }
                _ => {
                    let expression = express(definition, node, &self.known);
                    if !must_name && self.stays_inline(id, &expression) {
                        self.known[index] = expression;
                        continue;
                    }
                    let name = claim(&mut self.names);
                    emit!(self.text, "{declaration}{name} = {};", expression.text);
                    name
                }
            };
            self.known[index] = Expression::atom(name);
        }
    }

    fn stays_inline(&self, id: NodeId, expression: &Expression) -> bool {
        match self.definition.node(id).op {
            Op::Constant(_) | Op::Slice(_) => true,
            Op::MultiplySigned | Op::ShiftRightSigned => false,
            _ => self.live.uses[id as usize] == 1 && expression.text.len() <= LONGEST_INLINE,
        }
    }

    /// `declares` tells the names inside the module, which Verilator wants the instance not to have.
    /// Returns the name that the instance gets.
    fn instantiate(
        &mut self,
        module: &str,
        name: &str,
        connections: Vec<(String, String)>,
        declares: impl Fn(&str) -> bool,
    ) -> String {
        let clashes =
            |name: &str| declares(name) || connections.iter().any(|(port, _)| port == name);
        let mut name = verilog_name(name);
        while clashes(&name) || self.names.contains(&name) {
            name += "_unit";
        }
        self.names.claim(&name);
        let list: Vec<_> =
            connections.iter().map(|(port, to)| format!("\n    .{port}({to})")).collect();
        emit!(self.text, "  {module} {name} ({}\n  );", list.join(","));
        name
    }

    /// Declares a wire for every output of every instance, used or not, and returns their names.
    fn declare_instance_outputs(&mut self, design: &Design) -> Vec<Vec<String>> {
        let definition = self.definition;
        let nodes: FxHashMap<&Op, NodeId> = (0..)
            .zip(&definition.nodes)
            .filter(|(_, node)| matches!(node.op, Op::InstanceOutput { .. }))
            .map(|(id, node)| (&node.op, id))
            .collect();
        let mut all = Vec::new();
        for (instance, child) in (0..).zip(&definition.instances) {
            let inside = &design.definitions[child.definition];
            let declare = |(port, output): (u32, &crate::netlist::Signal)| {
                let id = nodes.get(&Op::InstanceOutput { instance, port });
                let given = id.and_then(|id| self.given.remove(id));
                let fallback = verilog_name(&format!("{}_{}", child.name, output.name));
                let name = given.unwrap_or_else(|| self.names.claim(&fallback));
                emit!(self.text, "  wire {}{name};", range(inside.node(output.node).width));
                if let Some(&id) = id {
                    self.known[id as usize] = Expression::atom(name.clone());
                }
                name
            };
            all.push((0..).zip(&inside.outputs).map(declare).collect());
        }
        all
    }

    fn instances(&mut self, context: &Context, outputs: Vec<Vec<String>>) -> Vec<String> {
        let mut names = Vec::new();
        for (instance, outputs) in self.definition.instances.iter().zip(outputs) {
            let inside = &context.design.definitions[instance.definition];
            let written = context.written[instance.definition].as_ref().expect("children go first");
            let Clocking { clock, reset } = context.clocking[instance.definition];
            let implicit = [("clk", clock), ("reset", reset)].into_iter().filter(|(_, used)| *used);
            let ports =
                inside.inputs.iter().chain(&inside.outputs).map(|it| verilog_name(&it.name));
            let values = instance.inputs.iter().map(|&id| self.value(id)).chain(outputs);
            let connections =
                implicit.map(|(it, _)| (it.into(), it.into())).chain(ports.zip(values)).collect();
            self.text.push('\n');
            names.push(self.instantiate(&written.name, &instance.name, connections, |it| {
                written.declared.contains(it)
            }));
        }
        names
    }

    fn memories(&mut self, library: &mut Library) {
        let definition = self.definition;
        for (memory, reads) in definition.memories.iter().zip(std::mem::take(&mut self.live.reads))
        {
            if reads.is_empty() {
                continue;
            }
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
            let body = memory::module(memory, mask_width, &clocked, library.options.initial_state);
            let module = library.share(&format!("{}_{}", definition.name, memory.name), body);
            self.text.push('\n');
            self.instantiate(&module, &memory.name, connections, |it| memory::NAMES.contains(&it));
        }
    }

    fn registers(&mut self) {
        let definition = self.definition;
        let live: Vec<_> =
            definition.registers.iter().filter(|it| self.live.has(it.value)).collect();
        for group in
            live.chunk_by(|a, b| (a.enable, a.reset.is_some()) == (b.enable, b.reset.is_some()))
        {
            let block = |value: &dyn Fn(&Register) -> String| {
                let line = |it: &&Register| format!("{} <= {};", self.value(it.value), value(it));
                match &group.iter().map(line).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    lines => format!("begin\n      {}\n    end", lines.join("\n      ")),
                }
            };
            let mut statement = String::new();
            if group[0].reset.is_some() {
                let resets = block(&|it| {
                    literal(
                        definition.node(it.value).width,
                        it.reset.as_ref().expect("all are reset"),
                    )
                });
                statement = format!("if (reset) {resets}\n    else ");
            }
            if definition.node(group[0].enable).constant().is_none_or(|it| !it.bit(0)) {
                statement += &format!("if ({}) ", self.value(group[0].enable));
            }
            statement += &block(&|it| self.value(it.next));
            emit!(self.text, "\n  always @(posedge clk)\n    {statement}");
        }
    }

    fn outputs(&mut self) {
        self.text.push('\n');
        for port in &self.definition.outputs {
            emit!(self.text, "  assign {} = {};", verilog_name(&port.name), self.value(port.node));
        }
    }

    fn observed(&mut self) {
        for &id in &self.definition.observed {
            let (range, name) = (range(self.definition.node(id).width), net_name(id));
            let value = self.value(id);
            emit!(self.text, "  wire {range}{name} /* verilator public_flat_rd */ = {value};");
        }
    }

    /// Verilog's `if` takes an X for false, so one in control logic can otherwise go unnoticed.
    fn unknowns(&mut self) {
        let definition = self.definition;
        let is_control = |it: &&Register| it.reset.is_some() && self.live.has(it.value);
        let registers = definition.registers.iter().filter(is_control);
        let mut control: IndexSet<_> = registers.flat_map(|it| [it.enable, it.value]).collect();
        if control.is_empty() {
            return;
        }
        let writes = definition.memories.iter().filter_map(|memory| memory.write.as_ref());
        control.extend(writes.map(|write| write.enable).filter(|&id| self.live.has(id)));

        emit!(self.text, "\n`ifdef HEDDLE_UNKNOWNS\n  always @(posedge clk) if (!reset) begin");
        for id in control.into_iter().filter(|&id| definition.node(id).constant().is_none()) {
            let value = self.value(id);
            let report = format!("$display(\"%m: {value} is unknown\"); $stop;");
            emit!(self.text, "    if (^{{{value}}} === 1'bx) begin {report} end");
        }
        emit!(self.text, "  end\n`endif");
    }

    fn checks(&mut self) {
        if self.definition.checks.is_empty() {
            return;
        }
        let (mut formal, mut simulated) = (String::new(), String::new());
        for check in &self.definition.checks {
            let (name, condition) = (&check.name, self.value(check.condition));
            let keyword = if check.kind == CheckKind::Assert { "assert" } else { "cover" };
            let label = self.names.claim(&format!("{keyword}_{name}"));
            emit!(formal, "    {label}: {keyword} ({condition});");
            if check.kind == CheckKind::Assert {
                emit!(simulated, "    if (!({condition})) begin");
                emit!(
                    simulated,
                    "      $display(\"%m: assertion {name} failed\");\n      $stop;\n    end"
                );
            } else {
                emit!(simulated, "`ifdef HEDDLE_COVERS\n    {label}: cover ({condition});\n`endif");
            }
        }
        emit!(self.text, "\n`ifdef FORMAL\n  always @* if (!reset) begin\n{formal}  end");
        emit!(
            self.text,
            "`elsif HEDDLE_CHECKS\n  always @(posedge clk) if (!reset) begin\n{simulated}  end\n`endif"
        );
    }
}

//! Writes combinational logic. A value with a name has a statement. One without is written where it
//! is used, or else gets a wire with a neutral name such as `_t7`.

use indexmap::IndexMap;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::body::{Form, Statement};
use super::constants::Table;
use super::expression::{Expression, express, indexes_operand};
use super::layout::place;
use super::module::Writer;
use super::{Library, counters};
use crate::names::is_identifier;
use crate::netlist::{Definition, Enumeration, Node, NodeId, Op, Origin, WIDEST_DECODED};

/// The longest expression that is written in place, if it is used once and if it is used more often.
const LONGEST_INLINE: usize = 200;
const LONGEST_REPEATED: usize = 64;

impl<'a> Writer<'a> {
    pub fn logic(&mut self, library: &mut Library) {
        let definition = self.definition;
        let (uses, indexed) = self.uses();
        let is_named = |id: &NodeId| self.good_names(*id).next().is_some();
        let inverses =
            (0..).zip(&definition.nodes).filter(|(id, node)| node.op == Op::Not && is_named(id));
        let inverses = inverses.map(|(id, node)| (node.operands[0], id));
        let named_inverses = FxHashMap::from_iter(inverses.filter(|(id, _)| !is_named(id)));
        // Temporaries are numbered as they come in the text, as far as their operands allow.
        let mut times: Vec<u32> = Vec::new();
        for (node, source) in definition.nodes.iter().zip(&self.source.nodes) {
            let operands = node.operands.iter().map(|&it| times[it as usize]);
            times.push(operands.fold(source.origin.time, u32::max));
        }
        let mut order = Vec::from_iter((0..uses.len()).filter(|&index| uses[index] > 0));
        order.sort_by_key(|&index| times[index]);
        for index in order {
            let (id, node) = (index as NodeId, &definition.nodes[index]);
            self.known[index] = match node.op {
                _ if !self.known[index].text.is_empty() => continue,
                Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => self.count(id, library),
                Op::AddCarry => self.add_with_carry(id),
                _ => {
                    let mut expression = self.expression(id);
                    if let Some(&inverse) = named_inverses.get(&id).filter(|_| !indexed[index]) {
                        expression = self.through_inverse(inverse, &expression);
                    }
                    let longest = match node.op {
                        _ if indexed[index] || self.given.contains_key(&id) => 0,
                        Op::Constant(_) | Op::Slice(_) if self.picked_bit(id).is_none() => {
                            usize::MAX
                        }
                        Op::MultiplySigned | Op::ShiftRightSigned => 0,
                        _ if uses[index] == 1 => LONGEST_INLINE,
                        // A second copy would look like a second multiplier.
                        Op::Multiply => 0,
                        _ => LONGEST_REPEATED,
                    };
                    if expression.text.len() <= longest {
                        expression
                    } else {
                        let net = self.net(id, None);
                        self.assign(id, net, expression.text)
                    }
                }
            };
        }
    }

    /// The netlist looks through an inversion, so a name such as `is_empty` for `!any` would be lost.
    /// This writes the named node, and gives the unnamed `value` in terms of it.
    fn through_inverse(&mut self, inverse: NodeId, value: &Expression) -> Expression {
        if !self.given.contains_key(&inverse) {
            let (signal, note) = self.good_names(inverse).next().expect("it has a name");
            let net = self.new_wire(&signal.name, self.definition.node(inverse).width);
            self.given.insert(inverse, (net, note));
        }
        let net = self.net(inverse, None);
        self.known[inverse as usize] = self.assign(inverse, net, value.inverted().text);
        self.known[inverse as usize].inverted()
    }

    /// How often the text uses each node, and whether it takes bits of it, which needs a name.
    fn uses(&self) -> (Vec<u32>, Vec<bool>) {
        let definition = self.definition;
        let (mut uses, mut indexed) = (self.live.uses.clone(), vec![false; definition.nodes.len()]);
        for (id, node) in (0..).zip(&definition.nodes).filter(|(id, _)| self.live.has(*id)) {
            let Some((shift, operands)) = self.picked_bit(id) else {
                for (position, &operand) in node.operands.iter().enumerate() {
                    indexed[operand as usize] |=
                        indexes_operand(definition, node, position) && !is_table(definition, node);
                }
                continue;
            };
            uses[shift as usize] -= 1;
            if uses[shift as usize] > 0 {
                operands.iter().for_each(|&operand| uses[operand as usize] += 1);
            }
        }
        (uses, indexed)
    }

    /// If the node is the lowest bit of an unnamed shift: that shift, its value and its amount.
    fn picked_bit(&self, id: NodeId) -> Option<(NodeId, [NodeId; 2])> {
        let Node { op: Op::Slice(0), width: 1, operands } = self.definition.node(id) else {
            return None;
        };
        let shift = self.definition.node(operands[0]);
        let is_picked = shift.op == Op::ShiftRight && !self.given.contains_key(&operands[0]);
        is_picked.then(|| (operands[0], [shift.operands[0], shift.operands[1]]))
    }

    fn labels(&self, id: NodeId) -> Option<&'a Enumeration> {
        self.source.nodes[id as usize].labels.as_deref()
    }

    pub fn constant(
        &mut self,
        labels: Option<&Enumeration>,
        width: usize,
        value: &BigUint,
    ) -> String {
        self.constants.value(&mut self.names, labels, width, value)
    }

    fn expression(&mut self, id: NodeId) -> Expression {
        let definition = self.definition;
        let (node, width) = (definition.node(id), |id| definition.node(id).width);
        if let Some((shift, [value, index])) = self.picked_bit(id) {
            let Some(bits) =
                definition.node(value).constant().filter(|_| width(index) <= WIDEST_DECODED)
            else {
                let [word, position] = [value, index].map(|it| &self.known[it as usize]);
                return word.bit_at(width(value), position, width(index));
            };
            if let [code] = Vec::from_iter((0..1 << width(index)).filter(|&it| bits.bit(it)))[..] {
                let code =
                    Expression::atom(self.constant(self.labels(shift), width(index), &code.into()));
                return Expression::comparison(&self.known[index as usize], ["==", "!="], &code);
            }
            let answer = |code| format!("1'b{}", u8::from(bits.bit(code)));
            let answers = (0..1 << width(index)).map(answer).chain(["1'b0".to_owned()]);
            return self.decoder(id, (index, self.labels(shift)), answers.collect());
        }
        let labels =
            self.labels(id).filter(|_| matches!(node.op, Op::Equal | Op::Select | Op::Choose));
        let mut operands = Vec::new();
        for &operand in &node.operands {
            operands.push(match definition.node(operand).constant() {
                Some(value) => Expression::atom(self.constant(labels, width(operand), value)),
                None => self.known[operand as usize].clone(),
            });
        }
        match node.op {
            Op::Any if self.labels(id).is_some_and(|it| it.label(0).is_some()) => {
                let zero = self.constant(self.labels(id), width(node.operands[0]), &BigUint::ZERO);
                Expression::comparison(&operands[0], ["!=", "=="], &Expression::atom(zero))
            }
            Op::Choose if is_table(definition, node) => {
                let index = node.operands[0];
                let labels = self.signal(index).and_then(|it| it.labels.as_deref());
                let answers = operands.into_iter().skip(1).map(|it| it.text).collect();
                self.decoder(id, (index, labels), answers)
            }
            _ => express(definition, node, &operands),
        }
    }

    /// A call of the function that gives the answer at `index`, or the last one past the end.
    fn decoder(
        &mut self,
        id: NodeId,
        (index, labels): (NodeId, Option<&Enumeration>),
        mut answers: Vec<String>,
    ) -> Expression {
        let [width, index_width] = [id, index].map(|it| self.definition.node(it).width);
        let default = answers.pop().expect("a table has an answer");
        let mut arms = IndexMap::<String, Vec<String>>::new();
        for (code, answer) in (0u64..).zip(answers).filter(|(_, answer)| *answer != default) {
            arms.entry(answer).or_default().push(self.constant(labels, index_width, &code.into()));
        }
        let arms = arms.into_iter().map(|(answer, codes)| (codes, answer)).collect();
        let source = &self.source.nodes[id as usize];
        let table = Table { name: source.decoder.clone(), index_width, width, arms, default };
        let result = self.given.get(&id).filter(|(_, note)| !note.rank.is_altered);
        let words = (labels.map_or("", |it| &it.name), result.map(|it| &*it.0));
        let place = source.origin.line.map(place).unwrap_or_default();
        let function = self.constants.decoder(&mut self.names, table, words, place);
        Expression::atom(format!("{function}({})", self.value(index)))
    }

    /// The net for a node: its author's, or one called `description`, or a temporary.
    pub fn net(&mut self, id: NodeId, description: Option<String>) -> String {
        if let Some((name, _)) = self.given.get(&id) {
            return name.clone();
        }
        let poor_name = || self.signal(id).map(|signal| signal.name.clone());
        let name = description.or_else(poor_name).unwrap_or_else(|| {
            self.temporaries += 1;
            format!("_t{}", self.temporaries)
        });
        self.new_wire(&name, self.definition.node(id).width)
    }

    /// A statement that stands where the node was made, with the line of the `let` that named it.
    fn push(&mut self, id: NodeId, form: Form) {
        let made = self.source.nodes[id as usize].origin;
        let mut statement = Statement { author: None, ..Statement::new(made, form) };
        if let Some((net, note)) = self.given.get(&id) {
            statement.aliases = self.aliases(id, net);
            if note.call.is_some() {
                (statement.origin, statement.author) =
                    (Origin { line: note.origin.line, ..made }, note.call);
            }
        }
        self.statements.push(statement);
    }

    fn assign(&mut self, id: NodeId, net: String, value: String) -> Expression {
        self.push(id, Form::Assign { net: net.clone(), value });
        Expression::atom(net)
    }

    /// An extra low bit brings the carry in on the same chain.
    fn add_with_carry(&mut self, id: NodeId) -> Expression {
        let (node, net) = (self.definition.node(id), self.net(id, None));
        let chain = self.new_wire(&format!("{net}_chain"), node.width + 1);
        let [a, b, carry] = [0, 1, 2].map(|position| self.value(node.operands[position]));
        let value = format!("{{{a}, 1'b1}} + {{{b}, {carry}}}");
        let sum = Statement::new(
            self.source.nodes[id as usize].origin,
            Form::Assign { net: chain.clone(), value },
        );
        self.statements.push(Statement { author: None, ..sum });
        self.assign(id, net, format!("{chain}[{}:1]", node.width))
    }

    /// An instance of one of the library's counters.
    fn count(&mut self, id: NodeId, library: &mut Library) -> Expression {
        let node = self.definition.node(id);
        let (operand, kind) = (self.value(node.operands[0]), counters::kind(&node.op));
        let description = is_identifier(&operand).then(|| format!("{operand}_{kind}"));
        let net = self.net(id, description);
        let module = library.counter(&node.op, self.definition.node(node.operands[0]).width);
        let connections =
            counters::NAMES.map(str::to_owned).into_iter().zip([operand, net.clone()]);
        let (_, code) =
            self.instantiate(&module, &format!("{net}_counter"), connections.collect(), |_| false);
        self.push(id, Form::Block { code, drives: vec![net.clone()] });
        Expression::atom(net)
    }
}

/// Whether a node chooses among constants.
fn is_table(definition: &Definition, node: &Node) -> bool {
    node.op == Op::Choose
        && node.operands[1..].iter().all(|&it| definition.node(it).constant().is_some())
}

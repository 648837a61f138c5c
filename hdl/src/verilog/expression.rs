//! The Verilog expression for a node.
//!
//! Verilog widens an expression to fit its context. Here every context has the expression's own
//! width, so nothing is ever widened, and signed operators stand alone in their assignments.

use num_bigint::BigUint;

use super::part;
use crate::netlist::{Definition, Node, NodeId, Op};

/// Concatenations and multiplexer trees longer than this are broken into lines.
const LONGEST_LINE: usize = 80;

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub text: String,
    /// Whether it needs parentheses to be an operand.
    pub compound: bool,
}

impl Expression {
    pub fn atom(text: String) -> Self {
        Expression { text, compound: false }
    }

    fn compound(text: String) -> Self {
        Expression { text, compound: true }
    }

    pub fn operand(&self) -> String {
        if self.compound { format!("({})", self.text) } else { self.text.clone() }
    }
}

pub(super) fn literal(width: usize, value: &BigUint) -> String {
    match width {
        1 => format!("1'b{value}"),
        _ if value.bits() <= 6 => format!("{width}'d{value}"),
        _ => format!("{width}'h{value:x}"),
    }
}

/// Whether the expression for `node` takes bits of its operand number `position`, which must then
/// be a name.
pub(super) fn indexes_operand(definition: &Definition, node: &Node, position: usize) -> bool {
    match node.op {
        Op::Slice(_) | Op::Reverse => true,
        Op::SignExtend => definition.node(node.operands[0]).width > 1,
        Op::Choose => position == 0,
        _ => false,
    }
}

/// The expression for a combinational node, given those of the nodes before it.
pub(super) fn express(definition: &Definition, node: &Node, known: &[Expression]) -> Expression {
    let at = |position: usize| &known[node.operands[position] as usize];
    let infix =
        |symbol| Expression::compound(format!("{} {symbol} {}", at(0).operand(), at(1).operand()));
    let signed = |symbol| {
        Expression::compound(format!("$signed({}) {symbol} $signed({})", at(0).text, at(1).text))
    };
    let first_width = node.operands.first().map_or(0, |&first| definition.node(first).width);
    let bit = |index| part(&at(0).text, first_width, index, 1);
    match &node.op {
        Op::Constant(value) => Expression::atom(literal(node.width, value)),
        Op::Not => {
            // Verilog's grammar has no unary operator directly after another.
            let unary = at(0).text.starts_with('~');
            let operand = if unary { format!("({})", at(0).text) } else { at(0).operand() };
            Expression::atom(format!("~{operand}"))
        }
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Add => infix("+"),
        Op::Subtract => infix("-"),
        Op::Multiply => infix("*"),
        Op::MultiplySigned => signed("*"),
        Op::ShiftLeft => infix("<<"),
        Op::ShiftRight => infix(">>"),
        Op::ShiftRightSigned => {
            Expression::compound(format!("$signed({}) >>> {}", at(0).text, at(1).operand()))
        }
        Op::Equal => infix("=="),
        Op::Less => infix("<"),
        Op::LessSigned => signed("<"),
        Op::Any | Op::Parity => {
            let symbol = if node.op == Op::Any { '|' } else { '^' };
            let unary = at(0).text.starts_with('~');
            let operand = if unary { format!("({})", at(0).text) } else { at(0).operand() };
            Expression::compound(format!("{symbol}{operand}"))
        }
        Op::Select => Expression::compound(format!(
            "{} ? {} : {}",
            at(0).operand(),
            at(1).operand(),
            at(2).operand()
        )),
        Op::Choose => tree(&node.operands[1..], first_width, &bit, known, 2),
        Op::Slice(low) => Expression::atom(part(&at(0).text, first_width, *low, node.width)),
        Op::Concat => {
            let runs = node.operands.chunk_by(|a, b| a == b).rev();
            braces(runs.map(|run| copies(run.len(), &known[run[0] as usize].text)))
        }
        Op::SignExtend if first_width == 1 => Expression::atom(copies(node.width, &at(0).text)),
        Op::SignExtend => {
            braces([copies(node.width - first_width, &bit(first_width - 1)), at(0).text.clone()])
        }
        Op::Reverse => braces((0..node.width).map(bit)),
        op => unreachable!("{op:?} is written as a statement"),
    }
}

fn copies(count: usize, text: &str) -> String {
    if count == 1 { text.to_owned() } else { format!("{{{count}{{{text}}}}}") }
}

fn braces(parts: impl IntoIterator<Item = String>) -> Expression {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if line.len() + part.len() < LONGEST_LINE => *line += &format!(", {part}"),
            _ => lines.push(part),
        }
    }
    Expression::atom(format!("{{{}}}", lines.join(",\n    ")))
}

/// A tree of two-way multiplexers on the low `levels` bits of an index, which maps well to LUTs.
fn tree(
    items: &[NodeId],
    levels: usize,
    bit: &dyn Fn(usize) -> String,
    known: &[Expression],
    depth: usize,
) -> Expression {
    if items.iter().all(|&item| item == items[0]) {
        return known[items[0] as usize].clone();
    }
    let half = 1 << (levels - 1);
    let (low, high) = (&items[..half.min(items.len())], &items[half.min(items.len() - 1)..]);
    let [low, high] = [low, high].map(|it| tree(it, levels - 1, bit, known, depth + 1).operand());
    let long = low.len() + high.len() > LONGEST_LINE;
    let gap = if long { format!("\n{}", "  ".repeat(depth)) } else { " ".to_owned() };
    Expression::compound(format!("{}{gap}? {high}{gap}: {low}", bit(levels - 1)))
}

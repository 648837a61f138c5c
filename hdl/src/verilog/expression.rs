//! The Verilog expression for a node.
//!
//! Verilog widens an expression to fit its context. Here every context has the expression's own
//! width, so nothing is ever widened, and signed operators stand alone in their assignments.

use num_bigint::BigUint;

use super::part;
use crate::names::is_identifier;
use crate::netlist::{Definition, Node, NodeId, Op, ones};

/// A number with more bits than this is written in pieces, which fit a line.
const WIDEST_LITERAL: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub text: String,
    /// Its outermost operator, if it needs parentheses to be an operand.
    operator: Option<&'static str>,
    /// Its inverse, if that has a simpler form than `~` before it.
    opposite: Option<Box<Expression>>,
}

impl Expression {
    pub fn atom(text: String) -> Self {
        Expression { text, ..Self::default() }
    }

    fn compound(operator: &'static str, text: String) -> Self {
        Expression { text, operator: Some(operator), opposite: None }
    }

    pub fn comparison(left: &Self, [symbol, opposite]: [&'static str; 2], right: &Self) -> Self {
        let opposite = Some(Box::new(Self::infix(left, opposite, right)));
        Expression { opposite, ..Self::infix(left, symbol, right) }
    }

    pub fn inverted(&self) -> Self {
        let inverse = self.opposite.as_deref().cloned();
        let inverse = inverse.unwrap_or_else(|| Self::atom(format!("~{}", self.unary_operand())));
        Expression {
            opposite: Some(Box::new(Expression { opposite: None, ..self.clone() })),
            ..inverse
        }
    }

    fn infix(left: &Self, symbol: &'static str, right: &Self) -> Self {
        let chains = left.operator == Some(symbol) && ["&", "|", "^", "+"].contains(&symbol);
        let left = if chains { left.text.clone() } else { left.operand() };
        Self::compound(symbol, format!("{left} {symbol} {}", right.operand()))
    }

    fn select(condition: &Self, if_set: &Self, if_clear: &Self) -> Self {
        if let Some(name) = condition.opposite.as_deref().filter(|it| is_identifier(&it.text)) {
            return Self::select(name, if_clear, if_set);
        }
        let chains = if_clear.operator == Some("?");
        let if_clear = if chains { if_clear.text.clone() } else { if_clear.operand() };
        Self::compound("?", format!("{} ? {} : {if_clear}", condition.operand(), if_set.operand()))
    }

    pub fn operand(&self) -> String {
        if self.operator.is_some() { format!("({})", self.text) } else { self.text.clone() }
    }

    /// Verilog's grammar has no unary operator directly after another.
    fn unary_operand(&self) -> String {
        if self.text.starts_with('~') { format!("({})", self.text) } else { self.operand() }
    }

    /// The bit at `index` of this value, which has `width` bits; zero past the top.
    pub fn bit_at(&self, width: usize, index: &Self, index_width: usize) -> Self {
        if is_identifier(&self.text) && indexes_exactly(width, index_width) {
            // Some tools work an index out in more bits than its operands have, but not in braces.
            let is_plain = index.unary_operand() == index.text;
            let index = if is_plain { index.text.clone() } else { format!("{{{}}}", index.text) };
            return Self::atom(format!("{}[{index}]", self.text));
        }
        let (shifted, one) = (Self::infix(self, ">>", index), literal(width, &1u8.into()));
        Self::compound("unary", format!("|({} & {one})", shifted.operand()))
    }
}

/// Whether an index has a value for each bit, and no other.
fn indexes_exactly(width: usize, index_width: usize) -> bool {
    width.is_power_of_two() && width.ilog2() as usize == index_width
}

pub(super) fn literal(width: usize, value: &BigUint) -> String {
    match width {
        1 => format!("1'b{value}"),
        _ if value.bits() <= 6 => format!("{width}'d{value}"),
        _ if value.bits() <= WIDEST_LITERAL as u64 => format!("{width}'h{value:x}"),
        _ => {
            let piece = |low: usize| {
                let width = WIDEST_LITERAL.min(width - low);
                literal(width, &((value >> low) & ones(width)))
            };
            braces((0..width).step_by(WIDEST_LITERAL).rev().map(piece)).text
        }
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

/// The expression for a combinational node, given those of its operands.
pub(super) fn express(definition: &Definition, node: &Node, at: &[Expression]) -> Expression {
    let infix = |symbol| Expression::infix(&at[0], symbol, &at[1]);
    let signed = |position: usize| Expression::atom(format!("$signed({})", at[position].text));
    let first_width = node.operands.first().map_or(0, |&first| definition.node(first).width);
    let bit = |index| part(&at[0].text, first_width, index, 1);
    match &node.op {
        Op::Constant(value) => Expression::atom(literal(node.width, value)),
        Op::Not => at[0].inverted(),
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Add => infix("+"),
        Op::Subtract => infix("-"),
        Op::Multiply => infix("*"),
        Op::MultiplySigned => Expression::infix(&signed(0), "*", &signed(1)),
        Op::ShiftLeft => infix("<<"),
        Op::ShiftRight => infix(">>"),
        Op::ShiftRightSigned => Expression::infix(&signed(0), ">>>", &at[1]),
        Op::Equal => Expression::comparison(&at[0], ["==", "!="], &at[1]),
        Op::Less if definition.node(node.operands[0]).constant().is_some() => {
            Expression::infix(&at[1], ">", &at[0])
        }
        Op::Less => Expression::comparison(&at[0], ["<", ">="], &at[1]),
        Op::LessSigned => Expression::comparison(&signed(0), ["<", ">="], &signed(1)),
        Op::Any => Expression::compound("unary", format!("|{}", at[0].unary_operand())),
        Op::Parity => Expression::compound("unary", format!("^{}", at[0].unary_operand())),
        Op::Select => Expression::select(&at[0], &at[1], &at[2]),
        Op::Choose => {
            let items = Vec::from_iter(node.operands.iter().copied().zip(at).skip(1));
            tree(&items, first_width, &bit)
        }
        Op::Slice(low) => Expression::atom(part(&at[0].text, first_width, *low, node.width)),
        Op::Concat => {
            let runs = at.chunk_by(|a, b| a.text == b.text).rev();
            braces(runs.map(|run| copies(run.len(), &run[0].text)))
        }
        Op::SignExtend if first_width == 1 => Expression::atom(copies(node.width, &at[0].text)),
        Op::SignExtend => {
            braces([copies(node.width - first_width, &bit(first_width - 1)), at[0].text.clone()])
        }
        Op::Reverse => braces((0..node.width).map(bit)),
        op => unreachable!("{op:?} is written as a statement"),
    }
}

fn copies(count: usize, text: &str) -> String {
    if count == 1 { text.to_owned() } else { format!("{{{count}{{{text}}}}}") }
}

fn braces(parts: impl IntoIterator<Item = String>) -> Expression {
    Expression::atom(format!("{{{}}}", Vec::from_iter(parts).join(", ")))
}

/// A tree of two-way multiplexers on the low `levels` bits of an index, which maps well to LUTs.
fn tree(
    items: &[(NodeId, &Expression)],
    levels: usize,
    bit: &dyn Fn(usize) -> String,
) -> Expression {
    if items.iter().all(|item| item.0 == items[0].0) {
        return items[0].1.clone();
    }
    let half = 1 << (levels - 1);
    let (low, high) = (&items[..half.min(items.len())], &items[half.min(items.len() - 1)..]);
    let [low, high] = [low, high].map(|it| Expression::atom(tree(it, levels - 1, bit).operand()));
    Expression::select(&Expression::atom(bit(levels - 1)), &high, &low)
}

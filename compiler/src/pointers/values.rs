//! Finds the span of each word, and of each 64-bit number.
//!
//! A 64-bit number is two words by now, so its arithmetic is recognised by the operations that the
//! lowering makes of it. Whatever is not recognised can be any number, which is never wrong.

use std::collections::HashMap;

use heddle_isa::abi::{self, launch};
use heddle_isa::field::{self, Combine, Compare, Size, Special};
use heddle_isa::{Opcode, WARP_SIZE};

use super::span::Span;
use crate::Options;
use crate::ir::{Block, Function, Operand, Operation};
use crate::optimise::table;

/// The lower and the upper word of a number.
pub type Pair = [Operand; 2];

/// What is known of a 64-bit number.
#[derive(Clone, Copy)]
pub struct Wide {
    /// Whether the span counts from the device's address 0, and not from the number 0.
    pub is_pointer: bool,
    pub span: Span,
}

impl Wide {
    const ANY: Self = Self::number(Span::ANY);

    const fn number(span: Span) -> Self {
        Self { is_pointer: false, span }
    }

    fn or(self, other: Self) -> Self {
        match self.is_pointer == other.is_pointer {
            true => Self { span: self.span.or(other.span), ..self },
            false => Self::ANY,
        }
    }

    /// The span of the number itself.
    fn plain(self) -> Span {
        if self.is_pointer { Span::ANY } else { self.span }
    }
}

/// A number that is `base` plus something in a span.
#[derive(Clone, Copy)]
pub struct Step {
    pub base: Pair,
    pub by: Span,
}

pub struct Values<'a> {
    options: &'a Options,
    definitions: Vec<Option<&'a Operation>>,
    words: Vec<Span>,
    pairs: HashMap<Pair, Wide>,
    /// In the order in which they are computed.
    pub steps: Vec<(Pair, Step)>,
}

impl<'a> Values<'a> {
    /// The blocks must be arranged. `incoming` has each one's edges: their blocks and arguments.
    pub fn new(
        function: &'a Function,
        incoming: &[Vec<(usize, &[Operand])>],
        options: &'a Options,
    ) -> Self {
        let count = function.values.count();
        let (mut definitions, words) = (vec![None; count], vec![Span::ANY; count]);
        for operation in function.operations() {
            operation.definitions().for_each(|it| definitions[it.index()] = Some(operation));
        }
        let mut values =
            Self { options, definitions, words, pairs: HashMap::new(), steps: Vec::new() };
        for (index, block) in function.blocks.iter().enumerate() {
            match incoming[index].split_at(incoming[index].partition_point(|it| it.0 < index)) {
                (entries, []) => values.join(block, entries),
                (entries, &[(latch, next)]) => {
                    let repeats = repeats(&function.blocks[latch], index);
                    repeats.inspect(|&repeats| values.induct(block, entries, next, repeats));
                }
                _ => {}
            }
            for (at, operation) in block.operations.iter().enumerate() {
                values.follow(operation, &block.operations[at.saturating_sub(1)]);
            }
        }
        values
    }

    /// The most bytes that device memory can have.
    pub fn memory_bytes(&self) -> u32 {
        self.options.bounds.as_ref().map_or(abi::SHARED_WINDOW, |bounds| bounds.memory_bytes)
    }

    pub fn pair(&self, pair @ [low, high]: Pair) -> Wide {
        if let Some(&known) = self.pairs.get(&pair) {
            return known;
        }
        let span = self.unsigned(low);
        match high {
            Operand::Constant(at) if at.flat() == u32::from(launch::POINTER_HIGH) => {
                Wide { is_pointer: true, span }
            }
            _ => Wide::number(self.word(high).word(true) * Span::exactly(1 << 32) + span),
        }
    }

    fn word(&self, operand: Operand) -> Span {
        match operand {
            Operand::Immediate(bits) => Span::exactly(bits.cast_signed().into()),
            Operand::Value(value) => self.words[value.index()],
            Operand::Constant(address) => self.constant(address.flat()),
            _ => Span::ANY,
        }
    }

    fn unsigned(&self, operand: Operand) -> Span {
        self.word(operand).word(false)
    }

    /// The word of constant memory at this address, of which the launch bank is the first part.
    fn constant(&self, address: u32) -> Span {
        let most = match u16::try_from(address) {
            Ok(launch::BLOCK_SIZE..launch::GRID_SIZE) => Some(abi::MAX_BLOCK_THREADS as u32),
            Ok(launch::GLOBAL_SEGMENT | launch::CONSTANT_SEGMENT | launch::LAUNCH_SEGMENT) => {
                Some(self.memory_bytes())
            }
            _ => self.options.bounds.as_ref().and_then(|bounds| bounds.most(address)),
        };
        most.map_or(Span::ANY, Span::up_to)
    }

    fn definition(&self, operand: Operand) -> Option<&'a Operation> {
        self.definitions[operand.value()?.index()]
    }

    fn defined_by(&self, operand: Operand, opcode: Opcode) -> Option<&'a Operation> {
        self.definition(operand).filter(|operation| operation.opcode() == opcode)
    }

    /// A register's two words are neighbours among the parameters of a block.
    fn join(&mut self, block: &Block, edges: &[(usize, &[Operand])]) {
        for (place, &parameter) in block.parameters.iter().enumerate() {
            let words = edges.iter().map(|(_, arguments)| self.word(arguments[place]));
            self.words[parameter.index()] = words.reduce(Span::or).unwrap_or(Span::ANY);
            if let Some(low) = place.checked_sub(1) {
                let pairs = edges.iter().map(|(_, it)| self.pair([it[low], it[place]]));
                let wide = pairs.reduce(Wide::or).unwrap_or(Wide::ANY);
                self.pairs.insert([block.parameters[low].into(), parameter.into()], wide);
            }
        }
    }

    /// Finds the words that take a step on each trip round a loop. If one of them counts up to a
    /// limit, the trips are bounded, and so are all the others.
    fn induct(
        &mut self,
        head: &Block,
        entries: &[(usize, &[Operand])],
        next: &[Operand],
        repeats: Operand,
    ) {
        let stepping = head.parameters.iter().enumerate().filter_map(|(place, &word)| {
            let first = entries.iter().map(|(_, it)| self.word(it[place])).reduce(Span::or)?;
            let sum = self.defined_by(next[place], Opcode::Iadd)?;
            let step = sum.sources[1 - sum.sources.iter().position(|&it| it == word.into())?];
            let step = (sum.condition == Operand::FALSE).then(|| self.word(step))?;
            Some((word, first, step, self.counter(first, step, next[place], repeats)))
        });
        let stepping: Vec<_> = stepping.collect();
        let trips = stepping.iter().find_map(|&(_, _, step, count)| {
            let (count, least_step) = (count?, step.word(false).min);
            (count.max - count.min).checked_div(least_step)
        });
        let trips = trips.map_or(Span::ANY, |max| Span { min: 0, max });
        for (word, first, step, count) in stepping {
            self.words[word.index()] = count.unwrap_or(first + step * trips);
        }
    }

    /// The span of a word that starts in `first` and counts up, in a loop that `repeats` only while
    /// the `next` count is below a limit.
    fn counter(&self, first: Span, step: Span, next: Operand, repeats: Operand) -> Option<Span> {
        let test = self.defined_by(repeats, Opcode::Isetp)?;
        let side = test.sources.iter().position(|&it| it == next)?;
        let is_below = match (test.get(field::COMPARE), matches!(repeats, Operand::Not(_))) {
            (Compare::Lt | Compare::Le, negated) => side == usize::from(negated),
            (Compare::Gt | Compare::Ge, negated) => side != usize::from(negated),
            _ => false,
        };
        let is_alone = test.condition == Operand::TRUE && test.get(field::COMBINE) == Combine::And;

        let is_signed = test.get(field::SIGNED);
        let limit = self.word(test.sources[1 - side]);
        let [first, step, limit] = [first, step, limit].map(|span| span.word(is_signed));
        let span = Span { max: first.max.max(limit.max), ..first };
        let never_wraps = step.min >= 0 && (span + step).is_within(Span::ANY.word(is_signed));
        (is_below && is_alone && never_wraps).then_some(span)
    }

    fn follow(&mut self, operation: &Operation, previous: &Operation) {
        if operation.opcode() == Opcode::Ldc && operation.get(field::SIZE).bytes() >= 4 {
            return self.load_constants(operation);
        }
        let &[result] = &*operation.results else { return };
        self.words[result.index()] = self.word_of(operation).unwrap_or(Span::ANY);
        if let Some((low, wide, step)) = self.pair_under(operation, previous) {
            self.pairs.insert([low, result.into()], wide);
            self.steps.extend(step.map(|step| ([low, result.into()], step)));
        }
    }

    fn load_constants(&mut self, load: &Operation) {
        let Some(start) = self.unsigned(load.sources[0]).known() else { return };
        let start = (start as u32).wrapping_add_signed(load.code.offset());
        for (index, word) in load.results.iter().enumerate() {
            let address = start.wrapping_add(4 * index as u32);
            self.words[word.index()] = self.constant(address);
            if let (Some(bounds), Some(&high)) = (&self.options.bounds, load.results.get(index + 1))
                && bounds.is_pointer(address)
            {
                let wide = Wide { is_pointer: true, span: Span::up_to(bounds.memory_bytes) };
                self.pairs.insert([(*word).into(), high.into()], wide);
            }
        }
    }

    fn word_of(&self, operation: &Operation) -> Option<Span> {
        let word = |index: usize| self.word(operation.sources[index]);
        let typed = |index: usize| word(index).word(operation.get(field::SIGNED));
        let amount = || self.unsigned(operation.sources[1]).known().filter(|&amount| amount < 32);
        let has_no_carry = operation.condition == Operand::FALSE;
        Some(match operation.opcode() {
            Opcode::Mov => word(0),
            Opcode::Iadd if has_no_carry => word(0) + word(1),
            Opcode::Isub if has_no_carry => word(0) - word(1),
            Opcode::Imad if has_no_carry && !operation.get(field::HIGH) => {
                word(0) * word(1) + word(2)
            }
            Opcode::Shl => word(0) * Span::exactly(1 << amount()?),
            Opcode::Shr => typed(0).corners(Span::exactly(amount()?), |a, by| Some(a >> by)),
            Opcode::Imin => typed(0).corners(typed(1), |a, b| Some(a.min(b))),
            Opcode::Imax => typed(0).corners(typed(1), |a, b| Some(a.max(b))),
            Opcode::Sel => word(0).or(word(1)),
            Opcode::Lop3 => {
                let [a, b] = [0, 1].map(|index| self.unsigned(operation.sources[index]).max as u32);
                match operation.get(field::TRUTH_TABLE) as u8 {
                    table::AND => Span::up_to(a.min(b)),
                    table::OR | table::XOR => {
                        Span::up_to(u32::MAX.unbounded_shr((a | b).leading_zeros()))
                    }
                    _ => return None,
                }
            }
            Opcode::Popc | Opcode::Clz => Span::up_to(32),
            Opcode::Ld | Opcode::Ldc => match operation.get(field::SIZE) {
                Size::U8 => Span::up_to(u8::MAX.into()),
                Size::U16 => Span::up_to(u16::MAX.into()),
                _ => return None,
            },
            Opcode::S2r => self.special(operation.get(field::SPECIAL)),
            _ => return None,
        })
    }

    fn special(&self, special: Special) -> Span {
        let threads = self.options.block.map(|block| block.iter().product());
        let blocks = |axis: u32| self.constant(u32::from(launch::GRID_SIZE) + 4 * axis);
        match special {
            Special::Thread => Span::up_to(threads.unwrap_or(abi::MAX_BLOCK_THREADS as u32) - 1),
            Special::Lane => Span::up_to(WARP_SIZE as u32 - 1),
            Special::BlockX => blocks(0),
            Special::BlockY => blocks(1),
            Special::BlockZ => blocks(2),
            _ => Span::ANY,
        }
    }

    /// If this operation gives the upper word of a 64-bit result: the lower word, and what is known
    /// of the whole.
    fn pair_under(
        &self,
        high: &Operation,
        previous: &Operation,
    ) -> Option<(Operand, Wide, Option<Step>)> {
        let upper = &*high.sources;
        let before = |opcode| {
            let low = previous.results.first().filter(|_| previous.opcode() == opcode)?;
            Some((Operand::from(*low), &*previous.sources))
        };
        match high.opcode() {
            Opcode::Iadd | Opcode::Isub => {
                let (low, lower) = self.carrying_into(high)?;
                let [a, b] = [0, 1].map(|index| [lower[index], upper[index]]);
                let (wide, step) = match (high.opcode(), self.pair(a), self.pair(b)) {
                    (Opcode::Isub, _, other) => self.sum(a, -other.plain()),
                    // The base is the one that is not just a small number.
                    (_, one, other)
                        if size(one.plain()) < size(other.plain()) || other.is_pointer =>
                    {
                        self.sum(b, one.plain())
                    }
                    (_, _, other) => self.sum(a, other.plain()),
                };
                Some((low, wide, Some(step)))
            }
            Opcode::Imad => {
                let (low, addend, product) = self.product(high)?;
                let (wide, step) = self.sum(addend, product);
                Some((low, wide, Some(step)))
            }
            Opcode::Sel if previous.condition == high.condition => {
                let (low, lower) = before(Opcode::Sel)?;
                let [a, b] = [0, 1].map(|index| self.pair([lower[index], upper[index]]));
                Some((low, a.or(b), None))
            }
            Opcode::Shf if high.get(field::LEFT) => {
                let (low, _) = before(Opcode::Shl).filter(|(_, lower)| *lower == &upper[..2])?;
                let factor = Span::exactly(1 << upper[1].immediate().filter(|&by| by < 32)?);
                Some((low, Wide::number(self.pair([upper[0], upper[2]]).plain() * factor), None))
            }
            // The sign of a word.
            Opcode::Shr if high.get(field::SIGNED) && upper[1] == Operand::Immediate(31) => {
                Some((upper[0], Wide::number(self.word(upper[0]).word(true)), None))
            }
            _ => None,
        }
    }

    fn sum(&self, base: Pair, by: Span) -> (Wide, Step) {
        let wide = self.pair(base);
        (Wide { span: wide.span + by, ..wide }, Step { base, by })
    }

    /// The result and the sources of the like operation whose carry this one takes.
    fn carrying_into(&self, high: &Operation) -> Option<(Operand, &'a [Operand])> {
        let Operand::Value(_) = high.condition else { return None };
        let low = self.defined_by(high.condition, high.opcode())?;
        let is_lowest = low.condition == Operand::FALSE
            && (low.opcode() != Opcode::Imad || !low.get(field::HIGH));
        is_lowest.then_some((Operand::from(*low.results.first()?), &*low.sources))
    }

    /// For the upper word of a multiply-add: the lower word, the addend and the product.
    fn product(&self, high: &Operation) -> Option<(Operand, Pair, Span)> {
        let widening = |high: &Operation| {
            let (low, lower) = self.carrying_into(high)?;
            let is_one_product = high.get(field::HIGH) && lower[..2] == high.sources[..2];
            is_one_product.then_some((low, [lower[2], high.sources[2]]))
        };
        if let Some((low, addend)) = widening(high) {
            let [a, b] = [0, 1].map(|n| self.word(high.sources[n]).word(high.get(field::SIGNED)));
            return Some((low, addend, a * b));
        }

        // Of two pairs, it is the product of the lower words with the two cross products added.
        let second = self.defined_by(high.sources[2], Opcode::Imad)?;
        let first = self.defined_by(second.sources[2], Opcode::Imad)?;
        let (low, addend) = widening(first)?;
        let (a, b) = ([first.sources[0], high.sources[0]], [first.sources[1], second.sources[1]]);
        let is_plain = |it: &Operation| !it.get(field::HIGH) && it.condition == Operand::FALSE;
        let is_whole = is_plain(high) && is_plain(second) && !first.get(field::SIGNED);
        (is_whole && second.sources[0] == a[0] && high.sources[1] == b[0])
            .then(|| (low, addend, self.pair(a).plain() * self.pair(b).plain()))
    }
}

/// The flag under which a block branches back to the head of its loop.
fn repeats(latch: &Block, head: usize) -> Option<Operand> {
    let condition = latch.condition?;
    Some(if latch.edges[0].target == head { condition } else { !condition })
}

fn size(span: Span) -> u64 {
    span.min.unsigned_abs().max(span.max.unsigned_abs())
}

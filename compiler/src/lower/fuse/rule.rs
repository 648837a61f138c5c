//! Which sums take in which products. The rule was found by disassembling what ptxas 13.0 makes.
//!
//! A product can be fused only if all its uses are sums that have its own `.ftz`. A change of sign
//! on the way does not count as a use. The sums must be in the product's own block, unless a factor
//! is *fixed*: a literal, a kernel's parameter or a word of constant memory, which needs no register.
//!
//! 1. Each sum takes in a product that has no other use: its first source, if both are such.
//! 2. Then, in order, each sum that is left takes in the product with the fewer uses.
//!
//! The product that a sum does not take in must be computed after all, so no later sum takes it in.
//! With `p = a*b`, `q = c*d`, `x = p + q` and `y = p + e`, step 1 gives `x = fma(c, d, p)`. That
//! needs `p`, so `y` stays a plain sum.

use std::collections::{HashMap, HashSet};

use heddle_isa::Opcode;
use heddle_isa::field::{self, Rounding};

use super::survey::{Form, Role};
use super::{Fusion, unroll};
use crate::ir::{Function, Link, Operand, Operation, Value};
use crate::lower::half;
use crate::ptx::Type;

struct Product {
    form: Form,
    /// Which of ptxas's blocks it is in.
    block: usize,
    is_square: bool,
    uses: u32,
    is_fusable: bool,
    /// Whether a sum uses it with no `neg.ftz` on the way.
    is_used_directly: bool,
    /// Whether its `neg.ftz` must be computed. ptxas fuses that too, if it is the only use.
    has_needed_negation: bool,
}

/// A number that is a product, or its negative.
#[derive(Clone, Copy)]
struct Term {
    /// Its place in [`Flow::products`].
    product: usize,
    negated: bool,
    is_through_flush: bool,
    /// Whether a sum in another block may take it in.
    travels: bool,
}

/// Where the products of a function go.
#[derive(Default)]
struct Flow<'a> {
    products: Vec<Product>,
    sums: Vec<(Form, [Option<Term>; 2])>,
    /// For each word of a term: the term, and all of its words.
    terms: HashMap<Value, (Term, &'a [Value])>,
    /// The words that are computed from literals alone.
    constants: HashSet<Value>,
    /// The words of constant memory at known addresses, whatever has become of their signs.
    fixed: HashSet<Value>,
    /// Which of ptxas's blocks the operations are now in.
    block: usize,
    /// How many copies of them there are, once ptxas has unrolled their loop.
    trips: u32,
    /// The products before this one come from before that loop.
    first_product: usize,
}

/// Follows the products through a function, in which ptxas `unrolls` loops or does not.
fn trace<'a>(function: &'a Function, roles: &[Role], unrolls: bool) -> Flow<'a> {
    let (mut flow, predecessors) = (Flow::default(), function.predecessors());
    let mut was_unrolled = false;
    for (index, block) in function.blocks.iter().enumerate() {
        let trips = match predecessors[index][..] {
            [entry, latch] if unrolls && latch == index => {
                let edge = function.blocks[entry].edges.iter().find(|edge| edge.target == index);
                edge.and_then(|edge| unroll::trips(index, block, &edge.arguments, roles))
            }
            _ => None,
        };
        // ptxas joins two blocks if nothing else leaves the first or enters the second.
        let is_joined = index.checked_sub(1).is_some_and(|last| {
            let leaves_once = function.blocks[last].edges.len() == 1 + usize::from(was_unrolled);
            let others = predecessors[index].iter().filter(|&&it| it != index || trips.is_none());
            leaves_once && others.eq([&last])
        });
        flow.block += usize::from(!is_joined);
        (flow.trips, flow.first_product) = (trips.unwrap_or(1), flow.products.len());
        was_unrolled = trips.is_some();
        for operation in &block.operations {
            let role =
                if let Some(Link::Marker(n)) = operation.link { Some(roles[n]) } else { None };
            flow.follow(operation, role);
        }
        flow.spoil(block.exit_uses());
    }
    flow
}

/// Each sum that is fused, and how. The blocks must be arranged.
pub fn choose(function: &Function, roles: &[Role], unrolls: bool) -> Vec<(Form, Fusion)> {
    let Flow { mut products, mut sums, .. } = trace(function, roles, unrolls);
    for product in &mut products {
        product.is_fusable &= !(product.is_used_directly && product.has_needed_negation);
    }
    let mut fusions = Vec::new();
    for is_first_step in [true, false] {
        sums.retain(|&(form, terms)| {
            // ptxas has no first step for pairs of halves.
            let most_uses = if is_first_step {
                u32::from(!half::is_half(form.ty) || form.ty.bits == 16)
            } else {
                u32::MAX
            };
            let candidates = (0..2).filter_map(|side| {
                let term = terms[side]?;
                let Product { uses, is_fusable, .. } = products[term.product];
                (is_fusable && uses <= most_uses).then_some((uses, side, term))
            });
            let Some((_, side, term)) = candidates.min_by_key(|&(uses, ..)| uses) else {
                return true;
            };
            terms[1 - side].inspect(|other| products[other.product].is_fusable = false);
            let product = products[term.product].form.statement;
            fusions.push((form, Fusion { product, side, negated: term.negated }));
            false
        });
    }
    fusions
}

/// If a factor is 1 or -1: whether it is -1, and the other factor.
fn unit_factor(ty: Type, sources: &[Operand]) -> Option<(bool, &[Operand])> {
    let one = match ty {
        Type::F16 | Type::BF16 => half::one(ty),
        Type::F32 => 1f32.to_bits().into(),
        Type::F64 => 1f64.to_bits(),
        _ => return None,
    };
    let (first, second) = sources.split_at(sources.len() / 2);
    [(second, first), (first, second)].into_iter().find_map(|(unit, other)| {
        let mut words = unit.iter().rev().map(|word| word.immediate());
        let bits = words.try_fold(0, |bits, word| Some(bits << 32 | u64::from(word?)))?;
        let sign = 1 << (ty.bits - 1);
        (bits & (sign - 1) == one).then_some((bits & sign != 0, other))
    })
}

impl<'a> Flow<'a> {
    fn follow(&mut self, operation: &'a Operation, role: Option<Role>) {
        let sources = &*operation.sources;
        let is_constant = self.is_constant(operation, role);
        if is_constant {
            self.constants.extend(operation.definitions());
        }
        let is_fixed = match role {
            Some(Role::ConstantLoad) => sources.iter().all(|&word| self.is_known(word)),
            Some(Role::Negation(form) | Role::Magnitude(form)) => {
                !form.flushes && self.is_fixed(sources)
            }
            _ => false,
        };
        if is_fixed {
            self.fixed.extend(operation.definitions());
        }
        let term = match role {
            Some(Role::Product(form)) => match unit_factor(form.ty, sources) {
                Some((negates, other)) => self.signed(form, other, negates),
                // ptxas works out a product of constants, and rounds it, unless they are halves.
                None if is_constant && !half::is_half(form.ty) => None,
                None => Some(self.product(form, operation)),
            },
            Some(Role::RoundedProduct(form @ Form { ty: Type::F32, flushes: false, .. })) => {
                let unit = unit_factor(form.ty, sources).filter(|&(negates, _)| !negates);
                unit.and_then(|(_, other)| self.signed(form, other, false))
            }
            Some(Role::Negation(form)) if form.flushes => {
                let term = self.signed(form, sources, true).filter(|_| form.ty == Type::F32);
                term.map(|term| {
                    let travels = term.travels || self.products[term.product].block == self.block;
                    Term { is_through_flush: true, travels, ..term }
                })
            }
            Some(Role::Negation(form)) => self.signed(form, sources, true),
            Some(Role::Magnitude(form @ Form { ty: Type::F32, .. })) => {
                let term = self.signed(form, sources, false);
                let square = term.filter(|term| self.products[term.product].is_square);
                square.map(|term| Term { negated: false, ..term })
            }
            Some(Role::Sum { form, subtracts }) => return self.sum(form, subtracts, sources),
            _ => None,
        };
        self.block += usize::from(role == Some(Role::Boundary));
        match term {
            Some(term) => {
                let words = &*operation.results;
                self.terms.extend(words.iter().map(|&word| (word, (term, words))));
            }
            None => self.spoil(operation.uses()),
        }
    }

    /// Whether ptxas works the result out. It leaves some arithmetic to the hardware even when the
    /// sources are known.
    fn is_constant(&self, operation: &Operation, role: Option<Role>) -> bool {
        use Opcode::{Dadd, Dfma, Dmul, Fadd, Ffma, Fmul, I2d, I2f, L2d, S2r};
        let computes = match (role, operation.opcode()) {
            (Some(Role::Boundary | Role::ConstantLoad | Role::Other), _) => false,
            (Some(Role::RoundedProduct(form)), _) => form.ty == Type::F32,
            (Some(_), _) => true,
            (None, Fadd | Fmul | I2f) => operation.get(field::ROUNDING) == Rounding::Nearest,
            (None, opcode) => !matches!(opcode, Ffma | Dadd | Dmul | Dfma | I2d | L2d | S2r),
        };
        computes
            && operation.sources.iter().chain([&operation.condition]).all(|&it| self.is_known(it))
    }

    fn is_known(&self, word: Operand) -> bool {
        word.immediate().is_some() || word.value().is_some_and(|it| self.constants.contains(&it))
    }

    fn is_fixed(&self, words: &[Operand]) -> bool {
        let is_loaded = |word: Operand| word.value().is_some_and(|it| self.fixed.contains(&it));
        words.iter().all(|&word| self.is_known(word) || is_loaded(word))
    }

    /// Any product among these words must be computed, and so is not fused.
    fn spoil(&mut self, words: impl Iterator<Item = Value>) {
        for (term, _) in words.filter_map(|word| self.terms.get(&word)) {
            let product = &mut self.products[term.product];
            product.has_needed_negation |= term.is_through_flush;
            product.is_fusable &= term.is_through_flush;
        }
    }

    /// The term that these words are, if it is of this type.
    fn term(&self, ty: Type, words: &[Operand]) -> Option<Term> {
        let &(term, own) = self.terms.get(&words[0].value()?)?;
        let is_whole = own.iter().map(|&word| Operand::from(word)).eq(words.iter().copied());
        (is_whole && self.products[term.product].form.ty == ty).then_some(term)
    }

    /// The term that comes of changing at most the sign of another. A flush on the way must be one
    /// that the product has made already.
    fn signed(&self, form: Form, words: &[Operand], negates: bool) -> Option<Term> {
        let term = self.term(form.ty, words)?;
        (self.products[term.product].form.flushes || !form.flushes)
            .then_some(Term { negated: term.negated != negates, ..term })
    }

    fn product(&mut self, form: Form, operation: &Operation) -> Term {
        self.spoil(operation.uses());
        let (a, b) = operation.sources.split_at(operation.sources.len() / 2);
        let (block, is_square) = (self.block, a == b);
        let travels = self.is_fixed(a) || self.is_fixed(b);
        self.products.push(Product {
            form,
            block,
            is_square,
            uses: 0,
            is_fusable: true,
            is_used_directly: false,
            has_needed_negation: false,
        });
        Term { product: self.products.len() - 1, negated: false, is_through_flush: false, travels }
    }

    fn sum(&mut self, form: Form, subtracts: bool, sources: &[Operand]) {
        let (a, b) = sources.split_at(sources.len() / 2);
        let mut terms = [a, b].map(|words| self.term(form.ty, words));
        // ptxas computes a `neg.ftz` whose user does not flush, or negates it again.
        for (side, term) in terms.iter_mut().enumerate() {
            term.take_if(|term| term.is_through_flush && (!form.flushes || subtracts && side == 1));
        }
        if matches!(terms, [Some(a), Some(b)] if a.product == b.product) {
            terms = [None; 2];
        }
        for (words, term) in [a, b].into_iter().zip(terms) {
            let Some(term) = term else {
                self.spoil(words.iter().filter_map(|word| word.value()));
                continue;
            };
            let product = &mut self.products[term.product];
            product.uses += if term.product < self.first_product { self.trips } else { 1 };
            product.is_used_directly |= !term.is_through_flush;
            product.is_fusable &= (term.travels || product.block == self.block)
                && product.form.flushes == form.flushes;
        }
        self.sums.push((form, terms));
    }
}

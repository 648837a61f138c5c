//! Shuffles, votes and the other operations across a warp.
//!
//! The hardware's `shfl` and `vote` act on whichever threads execute them, while PTX's `.sync` forms
//! wait for the live threads of a mask, wherever in the code those do the same. Where they may not
//! all be here, a thread calls a stub, in which they meet.

use heddle_isa::Opcode;
use heddle_isa::field::{self, Combine, Compare, FieldValue, Shuffle, Special};

use super::builder::Builder;
use super::number::{Number, Term};
use super::{Lowered, Lowering};
use crate::ir::{Link, Operand, Operation};
use crate::optimise::table;
use crate::ptx::{Expression, Type};

const LAST_LANE: u64 = heddle_isa::WARP_SIZE as u64 - 1;

impl Builder {
    /// The executing threads in which `condition` holds.
    fn ballot(&self, condition: Operand) -> Number<'_> {
        self.number(self.word(Operation::of(Opcode::Vote, &[]).given(condition)), Type::U32)
    }

    /// A flag as a word, which a call can pass.
    fn bit(&self, flag: Operand) -> Number<'_> {
        self.literal(0, Type::U32).unless(flag, 1)
    }
}

impl<'a> Number<'a> {
    /// This number in another thread, or 0 if that one does not execute.
    pub(super) fn in_lane(self, lane: Self) -> Self {
        let read = |word| {
            let sources = [word, lane.low, LAST_LANE.beside(lane).low];
            self.code.word(Operation::of(Opcode::Shfl, &sources))
        };
        let low = read(self.low);
        Self { low, high: if self.is_wide() { read(self.high) } else { Operand::ZERO }, ..self }
    }

    /// The highest lane in this set, or -1.
    fn last_lane(self) -> Self {
        LAST_LANE.beside(self) - self.leading_zeros()
    }

    /// The threads of this mask that execute.
    fn present(self) -> Self {
        self & self.code.ballot(Operand::TRUE)
    }

    /// Whether `condition` holds in a thread of this mask.
    fn has(self, condition: Operand) -> Operand {
        (self.code.ballot(condition) & self).is(Compare::Ne, 0)
    }
}

/// Yields until every live thread of the mask is here, with the same mask.
///
/// Each thread compares its mask with that of the member before it, going round. If all the
/// members agree with their neighbours, they agree with each other.
fn gather(mask: Number) {
    let code = mask.code;
    let (again, ready) = (code.add_block(), code.add_block());
    let lane = code.hardware(Special::Lane);
    // A thread outside its own mask has no one to wait for.
    let awaited = mask & -((mask >> lane) & 1);
    code.jump(again);
    code.enter(again);
    let members = awaited & code.hardware(Special::Live);
    let neighbour = lane + !members.above(members).funnel(lane, false, true).leading_zeros();
    let agreed = code.ballot(mask.in_lane(neighbour).is(Compare::Eq, mask));
    code.branch((members & !agreed).is(Compare::Eq, 0), ready);
    code.push(Operation::of(Opcode::Yield, &[]));
    code.jump(again);
    code.enter(ready);
}

/// Has the threads do something in turns, for a sanitizer. Each turn is for those with the same mask, who are
/// all in it or all outside it.
fn in_turns(mask: Number, work: impl FnOnce()) {
    let code = mask.code;
    let [again, turn, next] = [(); 3].map(|()| code.add_block());
    let is_member = (mask >> code.hardware(Special::Lane)) & 1;
    code.jump(again);
    code.enter(again);
    let leader = code.ballot(Operand::TRUE).last_lane();
    let waits = ((mask.in_lane(leader) ^ mask) | (is_member.in_lane(leader) ^ is_member))
        .is(Compare::Ne, 0);
    code.branch(waits, next);
    code.jump(turn);
    code.enter(turn);
    work();
    code.jump(next);
    code.enter(next);
    code.branch(waits, again);
}

/// A shuffle in which no thread can read one outside its mask, so that a sanitizer sees any that tries.
fn shuffled_within<'a>(
    mask: Number<'a>,
    mode: Shuffle,
    sources: [Number<'a>; 3],
) -> [Number<'a>; 2] {
    let results = [(); 2].map(|()| mask.code.variable(Type::U32));
    in_turns(mask, || {
        results
            .into_iter()
            .zip(shuffled(mode, sources))
            .for_each(|(it, word)| mask.code.set(it, word))
    });
    results
}

fn shuffled(mode: Shuffle, sources: [Number; 3]) -> [Number; 2] {
    let code = sources[0].code;
    let shuffle = Operation::of(Opcode::Shfl, &sources.map(|source| source.low));
    let (word, in_range) = code.carrying(shuffle.with(field::SHUFFLE, mode));
    [code.number(word, Type::U32), code.bit(in_range)]
}

fn voted<'a>(question: &str, mask: Number<'a>, holds: Number<'a>) -> Number<'a> {
    let (code, holds) = (mask.code, holds.is(Compare::Ne, 0));
    let none = |condition| (code.ballot(condition) & mask).is(Compare::Eq, 0);
    code.bit(match question {
        "any" => mask.has(holds),
        "all" => none(!holds),
        "uni" => code.combine(Combine::Or, none(holds), none(!holds)),
        _ => return code.ballot(holds) & mask,
    })
}

/// The threads of the mask that have the same value. Each trip serves one value.
fn peers<'a>(mask: Number<'a>, value: Number<'a>) -> Number<'a> {
    let code = mask.code;
    let again = code.add_block();
    code.jump(again);
    code.enter(again);
    let same = value.in_lane(code.ballot(Operand::TRUE).last_lane()).is(Compare::Eq, value);
    let peers = code.ballot(same) & mask;
    code.branch(!same, again);
    peers
}

/// A scan along the members, each step twice as long as the last, and then the last one's total.
fn reduced<'a>(how: &str, mask: Number<'a>, mut total: Number<'a>) -> Number<'a> {
    let members = mask.present();
    let below = !((!0).beside(mask) << mask.code.hardware(Special::Lane));
    let mut partner = (members & below).last_lane();
    for _ in 0..heddle_isa::WARP_SIZE.ilog2() {
        let (other, exists) = (total.in_lane(partner), partner.signed().is(Compare::Ge, 0));
        let both = match how {
            "add" => total + other,
            "min" => total.min(other),
            "max" => total.max(other),
            "and" => total & other,
            "or" => total | other,
            _ => total ^ other,
        };
        total = total.unless(exists, both);
        partner = partner.unless(exists, partner.in_lane(partner));
    }
    total.in_lane(members.last_lane())
}

impl<'a> Lowering<'a, '_> {
    /// Does `operation`, which gives words, with the threads of the mask in operand `index`. They
    /// may come from any instruction with the same `name`.
    fn synchronised<const N: usize, const M: usize>(
        &mut self,
        name: &str,
        index: usize,
        sources: [Number<'a>; N],
        operation: impl for<'b> Fn(Number<'b>, [Number<'b>; N]) -> [Number<'b>; M],
    ) -> Lowered<[Number<'a>; M]> {
        let mask = self.source(index, Type::U32)?;
        Ok(self.with_threads(name, mask, sources, operation))
    }

    /// The same, with the threads of `mask`.
    pub(super) fn with_threads<const N: usize, const M: usize>(
        &self,
        name: &str,
        mask: Number<'a>,
        sources: [Number<'a>; N],
        operation: impl for<'b> Fn(Number<'b>, [Number<'b>; N]) -> [Number<'b>; M],
    ) -> [Number<'a>; M] {
        let code = self.code;
        let results = [(); M].map(|()| code.variable(Type::U32));
        let [together, apart, after] = [(); 3].map(|()| code.add_block());
        code.branch(code.flag(Operation::linking(Link::IsConverged, &[])), together);
        // Threads with different masks can be at one instruction, and must not be taken to meet.
        code.branch(!code.flag(Operation::linking(Link::IsLiteral, &[mask.low])), apart);
        let (live, here) = (code.hardware(Special::Live), code.ballot(Operand::TRUE));
        let missing = mask.logic(live, here, table::A & table::B & !table::C);
        code.branch(missing.is(Compare::Eq, 0), together);
        code.jump(apart);

        code.enter(apart);
        let words: Vec<Operand> = [mask].iter().chain(&sources).flat_map(|n| n.words()).collect();
        let words = code.call_library(name, &words, M, |code, words| {
            let mask = code.number(words[0], Type::U32);
            gather(mask);
            let sources = code.numbers(&words[1..], sources.map(|source| source.ty));
            operation(mask, sources).map(|result| result.low).into()
        });
        let waited = code.numbers(&words, [Type::U32; M]);
        results.into_iter().zip(waited).for_each(|(result, word)| code.set(result, word));
        code.jump(after);

        code.enter(together);
        let direct = operation(mask, sources);
        results.into_iter().zip(direct).for_each(|(result, word)| code.set(result, word));
        code.jump(after);
        code.enter(after);
        results
    }

    /// Waits for the whole warp, as an instruction that is `.aligned` may need to.
    pub(super) fn gather_warp(&self) {
        let everyone = self.code.literal(u32::MAX.into(), Type::U32);
        let [] = self.with_threads("aligned", everyone, [], |_, []| []);
    }

    /// Writes operand 0, which is `d` or `d|p`.
    fn results(&mut self, [word, bit]: [Number<'a>; 2]) -> Lowered {
        match self.operand(0)? {
            Expression::Pair(pair) => {
                self.write(&pair[0], word)?;
                self.write_flag(&pair[1], bit.is(Compare::Ne, 0))
            }
            only => self.write(only, word),
        }
    }

    pub(super) fn shuffle(&mut self) -> Lowered {
        let name = self.modifiers.require(Shuffle::NAMES)?;
        let mode = Shuffle::NAMES.iter().position(|&each| each == name).unwrap_or(0);
        let mode = Shuffle::ALL[mode];
        let ty = self.modifiers.ty(&[&["b32"]])?;
        let (sources, sanitize) = (self.sources(ty)?, self.context.sanitize);
        let results = match self.modifiers.take("sync") {
            true => self.synchronised(&format!("shfl.{name}"), 4, sources, |mask, all| {
                if sanitize { shuffled_within(mask, mode, all) } else { shuffled(mode, all) }
            })?,
            false => shuffled(mode, sources),
        };
        self.results(results)
    }

    pub(super) fn vote(&mut self) -> Lowered {
        let question = self.modifiers.require(&["any", "all", "uni", "ballot"])?;
        let ty = self.modifiers.ty(&[&[if question == "ballot" { "b32" } else { "pred" }]])?;
        let holds = self.code.bit(self.source_flag(1)?);
        let [word] = match self.modifiers.take("sync") {
            true => {
                self.synchronised(&format!("vote.{question}"), 2, [holds], |mask, [holds]| {
                    [voted(question, mask, holds)]
                })?
            }
            false => [voted(question, (!0).beside(holds), holds)],
        };
        let result = if question == "ballot" { word.low } else { word.is(Compare::Ne, 0) };
        self.result(self.code.number(result, ty), ty)
    }

    pub(super) fn match_values(&mut self) -> Lowered {
        let question = self.modifiers.require(&["any", "all"])?;
        self.modifiers.require(&["sync"])?;
        let ty = self.modifiers.ty(&[&["b32", "b64"]])?;
        let (name, sources) = (format!("match.{question}.{}", ty.bits), self.sources(ty)?);
        if question == "any" {
            let [peers] =
                self.synchronised(&name, 2, sources, |mask, [value]| [peers(mask, value)])?;
            return self.result(peers, Type::U32);
        }
        let results = self.synchronised(&name, 2, sources, |mask, [value]| {
            let members = mask.present();
            let differs = mask.has(value.in_lane(members.last_lane()).is(Compare::Ne, value));
            [members.unless(differs, 0), mask.code.bit(!differs)]
        })?;
        self.results(results)
    }

    pub(super) fn reduce(&mut self) -> Lowered {
        self.modifiers.require(&["sync"])?;
        let how = self.modifiers.require(&["add", "min", "max", "and", "or", "xor"])?;
        let is_logic = ["and", "or", "xor"].contains(&how);
        let ty = self.modifiers.ty(&[if is_logic { &["b32"] } else { &["u32", "s32"] }])?;
        let (name, sources) = (format!("redux.{how}.{}", ty.is_signed()), self.sources(ty)?);
        let [total] =
            self.synchronised(&name, 2, sources, |mask, [value]| [reduced(how, mask, value)])?;
        self.result(total, ty)
    }

    pub(super) fn active_mask(&mut self) -> Lowered {
        let ty = self.modifiers.ty(&[&["b32"]])?;
        self.result(self.code.ballot(Operand::TRUE), ty)
    }

    /// The `nop` keeps memory accesses on their own sides. It also tells a sanitizer which threads have met.
    pub(super) fn warp_barrier(&mut self) -> Lowered {
        self.modifiers.require(&["sync"])?;
        let sanitize = self.context.sanitize;
        let [] = self.synchronised("bar.warp", 0, [], |mask, []| {
            let meet = || mask.code.push(Operation::of(Opcode::Nop, &[]));
            if sanitize {
                in_turns(mask, meet)
            } else {
                meet()
            }
            []
        })?;
        Ok(())
    }
}

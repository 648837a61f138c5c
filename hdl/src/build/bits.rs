//! `Bits`, the value that hardware computes with: its constants, and how it is cut and joined.

use std::ops::{Bound, RangeBounds};

use num_bigint::BigUint;

use super::context::{require_identifier, with_builder};
use super::{CallSite, require};
use crate::netlist::{Enumeration, Labels, NodeId, Op, WIDEST_DECODED, ones};

/// The widest value. Verilog tools need accept no more.
const MAX_WIDTH: usize = 1 << 16;

/// A word of one or more bits in the design under construction.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub(super) builder: u32,
    pub(super) draft: u32,
    pub(super) node: NodeId,
    pub(super) width: u32,
    pub(super) labels: Option<u16>,
}

/// A [`Bits`] of width 1.
pub type Bit = Bits;

#[track_caller]
pub(super) fn require_width(width: usize) {
    require!((1..=MAX_WIDTH).contains(&width), "a width must be 1 to {MAX_WIDTH}, not {width}");
}

impl From<bool> for Bits {
    fn from(value: bool) -> Self {
        Bits::constant(1, value.into())
    }
}

impl Bits {
    pub(super) fn draft(self) -> usize {
        self.draft as usize
    }

    #[track_caller]
    pub(super) fn node(op: Op, width: usize, operands: &[Bits]) -> Bits {
        let _site = CallSite::enter();
        require_width(width);
        with_builder(|builder| builder.add(op, width, operands))
    }

    #[track_caller]
    pub(crate) fn require_bit(self, role: &str) -> Bit {
        require!(self.width == 1, "{role} must be 1 bit wide, not {}", self.width);
        self
    }

    #[track_caller]
    fn from_value(width: usize, value: BigUint) -> Bits {
        require!(value.bits() <= width as u64, "the constant {value} does not fit in {width} bits");
        Bits::node(Op::Constant(value), width, &[])
    }

    /// A constant, which must fit.
    #[track_caller]
    pub fn constant(width: usize, value: u64) -> Bits {
        Bits::from_value(width, value.into())
    }

    /// A constant from 64-bit words, the lowest first.
    #[track_caller]
    pub fn from_words(width: usize, words: &[u64]) -> Bits {
        Bits::from_value(
            width,
            words.iter().rfold(BigUint::ZERO, |high, &word| (high << 64u8) + word),
        )
    }

    /// The constant with no bit set.
    #[track_caller]
    pub fn zero(width: usize) -> Bits {
        Bits::constant(width, 0)
    }

    /// The constant with every bit set.
    #[track_caller]
    pub fn ones(width: usize) -> Bits {
        require_width(width);
        Bits::from_value(width, ones(width))
    }

    #[track_caller]
    pub(super) fn constant_value(self) -> Option<BigUint> {
        let _site = CallSite::enter();
        with_builder(|builder| {
            builder.require_current(self.builder);
            builder.drafts[self.draft()].graph[self.node].constant().cloned()
        })
    }

    /// The value, if it is a constant that fits in 64 bits.
    #[track_caller]
    pub fn as_constant(self) -> Option<u64> {
        self.constant_value()?.try_into().ok()
    }

    /// The same value, shown by these names in waveforms wherever it is named, stored or passed on.
    #[track_caller]
    pub fn labelled(self, labels: &[(u64, impl AsRef<str>)]) -> Bits {
        self.enumerated("", labels)
    }

    /// As [`labelled`](Bits::labelled). In the Verilog, a constant that this value is compared with
    /// is a `localparam`, whose name is `kind` and the label: `OPCODE_ADD`.
    #[track_caller]
    pub fn enumerated(self, kind: &str, labels: &[(u64, impl AsRef<str>)]) -> Bits {
        let given = || labels.iter().map(|(value, label)| (*value, label.as_ref()));
        let is_same = |known: &Labels| {
            let mut pairs = known.labels.iter().zip(given());
            (&*known.name, known.labels.len()) == (kind, labels.len())
                && pairs.all(|((value, label), other)| (*value, &**label) == other)
        };
        let index = with_builder(|builder| {
            builder.labels.iter().position(is_same).unwrap_or_else(|| {
                let labels = given().map(|(value, label)| (value, label.to_owned())).collect();
                builder.labels.push(Labels::new(Enumeration { name: kind.to_owned(), labels }));
                builder.labels.len() - 1
            })
        });
        require!(index <= u16::MAX.into(), "a design can have at most 65536 tables of labels");
        Bits { labels: Some(index as u16), ..self }
    }

    /// Whether the value, of up to 8 bits, is one that passes `test`. In the Verilog this is a
    /// function called `name`, with a `case` statement.
    #[track_caller]
    pub fn decode(self, name: &str, test: impl Fn(u64) -> bool) -> Bit {
        let _site = CallSite::enter();
        require_identifier(name);
        require!(
            self.width() <= WIDEST_DECODED,
            "`{name}` decodes more than {WIDEST_DECODED} bits"
        );
        let table = Bits::pack((0..1 << self.width()).map(|code| Bits::from(test(code))));
        let answer = table.bit_at(self);
        with_builder(|it| it.drafts[answer.draft()].decoders.push((answer.node, name.into())));
        answer
    }

    /// The number of bits.
    pub fn width(self) -> usize {
        self.width as usize
    }

    /// The bits in `range`, counted from the lowest.
    #[track_caller]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Bits {
        let low = match range.start_bound() {
            Bound::Included(&low) => low,
            Bound::Excluded(&low) => low.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&high) => high.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.width(),
        };
        require!(low < end, "the slice {low}..{end} is empty");
        require!(end <= self.width(), "bits {low}..{end} lie outside a {}-bit value", self.width);
        Bits::node(Op::Slice(low), end - low, &[self])
    }

    /// One bit, counted from the lowest.
    #[track_caller]
    pub fn bit(self, index: usize) -> Bit {
        self.slice(index..=index)
    }

    /// The lowest `count` bits.
    #[track_caller]
    pub fn low(self, count: usize) -> Bits {
        self.slice(..count)
    }

    /// The highest `count` bits.
    #[track_caller]
    pub fn high(self, count: usize) -> Bits {
        require!(count <= self.width(), "a {}-bit value has no {count} high bits", self.width);
        self.slice(self.width() - count..)
    }

    /// The highest bit.
    #[track_caller]
    pub fn top(self) -> Bit {
        self.high(1)
    }

    /// Every bit, the lowest first.
    #[track_caller]
    pub fn bits(self) -> Vec<Bit> {
        self.chunks(1)
    }

    /// Pieces of `width` bits, the lowest first. They must come out even.
    #[track_caller]
    pub fn chunks(self, width: usize) -> Vec<Bits> {
        let _site = CallSite::enter();
        require!(
            self.width().is_multiple_of(width),
            "{} bits do not divide into chunks of {width}",
            self.width
        );
        (0..self.width()).step_by(width).map(|low| self.slice(low..low + width)).collect()
    }

    /// Joins values, the first lowest.
    #[track_caller]
    pub fn pack(parts: impl IntoIterator<Item = Bits>) -> Bits {
        let parts: Vec<Bits> = parts.into_iter().collect();
        require!(!parts.is_empty(), "there is nothing to pack: a value has at least one bit");
        Bits::node(Op::Concat, parts.iter().map(|part| part.width()).sum(), &parts)
    }

    /// This value above `low`, as Verilog's `{self, low}`.
    #[track_caller]
    pub fn append(self, low: Bits) -> Bits {
        Bits::pack([low, self])
    }

    /// `count` copies side by side.
    #[track_caller]
    pub fn repeat(self, count: usize) -> Bits {
        require_width(self.width().saturating_mul(count));
        Bits::pack(std::iter::repeat_n(self, count))
    }

    #[track_caller]
    fn require_at_most(self, width: usize) {
        require!(self.width() <= width, "cannot extend {} bits to {width}", self.width);
    }

    /// Widens with zeros.
    #[track_caller]
    pub fn extend(self, width: usize) -> Bits {
        self.require_at_most(width);
        self.resize(width)
    }

    /// Widens with copies of the top bit.
    #[track_caller]
    pub fn sign_extend(self, width: usize) -> Bits {
        self.require_at_most(width);
        Bits::node(Op::SignExtend, width, &[self])
    }

    /// Widens with zeros, or drops high bits.
    #[track_caller]
    pub fn resize(self, width: usize) -> Bits {
        if width > self.width() {
            Bits::zero(width - self.width()).append(self)
        } else {
            self.low(width)
        }
    }

    /// The bits in the opposite order.
    #[track_caller]
    pub fn reverse(self) -> Bits {
        Bits::node(Op::Reverse, self.width(), &[self])
    }
}

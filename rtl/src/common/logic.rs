//! Small circuits.
//!
//! State that each warp or each entry has one bit of is kept as a *set*: one vector with a bit a
//! member. A rule for all members is then a single bitwise expression.

use std::ops::{BitAnd, BitOr, Not};

use heddle_hdl::prelude::*;
use heddle_hdl::{LeafPath, LeafVisitor};

/// A value that means something only in the cycles when `valid` is set. It cannot be refused.
#[derive(Clone)]
pub struct Valid<T: Bundle> {
    pub valid: Bit,
    pub value: T,
}

/// Its signals are named as a stream's are: `fill_valid`, `fill_data`.
impl<T: Bundle> Bundle for Valid<T> {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        Self {
            valid: visit(&path.field("valid"), self.valid),
            value: self.value.map_leaves(path, visit),
        }
    }
}

// A helper's hardware has the line of its caller in the Verilog, which is what `track_caller` is for.
impl<T: Bundle> Valid<T> {
    /// Never valid; also the shape of a `Valid` of this value.
    pub fn never(shape: T) -> Self {
        Self { valid: low(), value: shape }
    }

    pub fn map<U: Bundle>(self, change: impl FnOnce(T) -> U) -> Valid<U> {
        Valid { valid: self.valid, value: change(self.value) }
    }

    /// One pipeline stage: `next` of the value, a cycle later.
    #[track_caller]
    pub fn then<U: Bundle>(self, m: &Module, name: &str, next: impl FnOnce(T) -> U) -> Valid<U> {
        Valid {
            valid: m.delay(&format!("{name}_valid"), self.valid),
            value: m.capture(name, self.valid, next(self.value)),
        }
    }

    /// Puts the values in a queue, which the sender must not overfill.
    #[track_caller]
    pub fn queue(self, m: &Module, name: &str, depth: usize) -> Stream<T> {
        let (entering, has_room) = m.stream(&format!("{name}_entering"), self.valid, self.value);
        m.assert(&format!("{name}_has_room"), self.valid.implies(has_room));
        entering.queue(m, name, depth)
    }

    /// The value, `cycles` later.
    #[track_caller]
    pub fn delayed(self, m: &Module, name: &str, cycles: usize) -> Self {
        let mut stage = self;
        for n in 1..=cycles {
            stage = stage.then(m, &format!("{name}{n}"), |value| value);
        }
        stage
    }
}

pub fn low() -> Bit {
    Bits::from(false)
}

pub fn high() -> Bit {
    Bits::from(true)
}

pub fn number(width: usize, value: usize) -> Bits {
    Bits::constant(width, value as u64)
}

/// The exponent of a power of two.
pub fn log2(count: usize) -> usize {
    count.ilog2() as usize
}

/// The shape of an index into `count` things.
pub fn index_of(count: usize) -> Bits {
    Bits::zero(index_width(count))
}

/// The index of the lowest member of a set that is not empty.
#[track_caller]
pub fn first_member(set: Bits) -> Bits {
    set.trailing_zeros().resize(index_width(set.width()))
}

/// `member` as a one-hot set of `size` bits when `valid`, and otherwise the empty set.
#[track_caller]
pub fn only(valid: Bit, member: Bits, size: usize) -> Bits {
    valid.select(one_hot(member, size), Bits::zero(size))
}

/// The set of the items for which `test` holds.
pub fn those<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Bit) -> Bits {
    Bits::pack(items.into_iter().map(test))
}

/// The union of at least one set.
pub fn union<T: BitOr<Output = T>>(sets: impl IntoIterator<Item = T>) -> T {
    sets.into_iter().reduce(|all, set| all | set).expect("a union of at least one set")
}

/// For each of the first `count` values, the set of the `members` whose index has it.
#[hardware]
pub fn partition_by(members: Bits, indices: &[Bits], count: usize) -> Vec<Bits> {
    let mut classes = vec![members];
    for position in (0..indices[0].width()).rev() {
        let ones = those(indices, |index| index.bit(position));
        classes = classes.into_iter().flat_map(|class| [class & !ones, class & ones]).collect();
    }
    classes.truncate(count);
    classes
}

/// A one-hot position, moved up by one. The top bit wraps around to the bottom.
#[track_caller]
pub fn rotate(position: Bits) -> Bits {
    (position << 1) | (position >> (position.width() - 1))
}

/// A one-hot position among `size` that moves on when `advance`.
#[track_caller]
pub fn ring_pointer(m: &Module, name: &str, size: usize, advance: Bit) -> Bits {
    if size == 1 {
        return high();
    }
    let position = m.register(name, size, 1);
    position.load_when(advance, rotate(position.value()));
    position.value()
}

/// A number that goes round from 0 to `count - 1`, and moves on when `advance`.
#[track_caller]
pub fn wrapping_counter(m: &Module, name: &str, count: usize, advance: Bit) -> Bits {
    if count == 1 {
        return low();
    }
    let counter = m.register_of(name, index_of(count));
    let wraps = counter.value().eq(count as u64 - 1) & Bits::from(count != 1 << index_width(count));
    counter.load_when(advance, (counter.value() + 1).gate(!wraps));
    counter.value()
}

/// A set that starts empty. A member both added and removed in a cycle stays.
#[track_caller]
pub fn set_register<T>(m: &Module, name: &str, add: T, remove: T) -> T
where
    T: Bundle + BitAnd<Output = T> + BitOr<Output = T> + Not<Output = T>,
{
    let set = m.register_of(name, add.zeroed());
    set.load(set.value() & !remove | add);
    set.value()
}

/// `value / divisor`, for a power of two.
#[track_caller]
pub fn quotient(value: Bits, divisor: usize) -> Bits {
    if log2(divisor) >= value.width() { low() } else { value.high(value.width() - log2(divisor)) }
}

/// `value % divisor`, for a power of two.
#[track_caller]
pub fn remainder(value: Bits, divisor: usize) -> Bits {
    if divisor == 1 { low() } else { value.low(log2(divisor)) }
}

/// `major * count + minor`, for a power of two above `minor`.
#[track_caller]
pub fn join(major: Bits, minor: Bits, count: usize) -> Bits {
    if count == 1 { major } else { major.append(minor.resize(log2(count))) }
}

/// The first value whose condition holds, else `otherwise`.
#[track_caller]
pub fn first_of<T: Bundle>(cases: impl IntoIterator<Item = (Bit, T)>, otherwise: T) -> T {
    let mut chosen = otherwise;
    for (condition, value) in Vec::from_iter(cases).into_iter().rev() {
        chosen = condition.select(value, chosen);
    }
    chosen
}

/// `value`, inverted when `invert`.
#[track_caller]
pub fn invert_if(invert: Bit, value: Bits) -> Bits {
    value ^ invert.repeat(value.width())
}

/// Sends each payload to the one branch whose condition holds.
#[hardware]
pub fn fork<T: Bundle>(
    m: &Module,
    name: &str,
    from: Stream<T>,
    conditions: &[Bit],
) -> Vec<Stream<T>> {
    let branches = conditions.iter().enumerate().map(|(n, &condition)| {
        m.stream(&format!("{name}{n}"), from.valid & condition, from.payload.clone()).0
    });
    let branches: Vec<_> = branches.collect();
    from.accept(any_of(branches.iter().map(Stream::fires)));
    branches
}

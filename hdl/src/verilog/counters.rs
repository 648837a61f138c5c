//! Modules that count zeros or ones, as trees of logarithmic depth.

use super::{Text, emit, part, port_list, range};
use crate::netlist::{Op, count_width};

/// The names that a counter declares, apart from numbered ones.
pub(super) const NAMES: [&str; 2] = ["value", "count"];

/// What `op` counts, as part of a name.
pub(super) fn kind(op: &Op) -> &'static str {
    match op {
        Op::CountOnes => "count_ones",
        Op::LeadingZeros => "leading_zeros",
        _ => "trailing_zeros",
    }
}

/// The module that does `op` on `width` bits.
pub(super) fn module(op: &Op, width: usize) -> Text {
    let mut text = port_list(&[
        format!("input  wire {}value", range(width)),
        format!("output wire {}count", range(count_width(width))),
    ]);
    let zeros = |side| format!("the clear bits {side} set one of `value`; {width} if none is set");
    let (counted, result) = match op {
        Op::CountOnes => ("the set bits of `value`".into(), count_ones(&mut text, width, 0, width)),
        Op::LeadingZeros => {
            (zeros("above the highest"), count_zeros(&mut text, width, |i| width - 1 - i))
        }
        _ => (zeros("below the lowest"), count_zeros(&mut text, width, |i| i)),
    };
    emit!(text, "  assign count = {result};");
    Text { summary: format!("Counts {counted}."), body: text }
}

/// Adds up `count` bits from `low` up, and returns the sum's name.
fn count_ones(text: &mut String, whole: usize, low: usize, count: usize) -> String {
    if count == 1 {
        return part("value", whole, low, 1);
    }
    let name = format!("ones_{}_{low}", low + count - 1);
    if count <= 3 {
        // Spelled as gates, since `+` would take a carry cell for what fits in a LUT.
        let bit = |offset| part("value", whole, low + offset, 1);
        let (a, b, c) = (bit(0), bit(1), if count == 3 { bit(2) } else { "1'b0".to_owned() });
        emit!(
            text,
            "  wire [1:0] {name} = {{({a} & {b}) | ({c} & ({a} ^ {b})), {a} ^ {b} ^ {c}}};"
        );
        return name;
    }
    let half = count.div_ceil(6) * 3;
    let [a, b] = [(low, half), (low + half, count - half)].map(|(low, bits)| {
        let sum = count_ones(text, whole, low, bits);
        match count_width(count) - count_width(bits) {
            0 => sum,
            padding => format!("{{{padding}'d0, {sum}}}"),
        }
    });
    emit!(text, "  wire {}{name} = {a} + {b};", range(count_width(count)));
    name
}

/// Whether a group of bits is all zeros, and if not, how many zeros it starts with.
struct Group {
    /// Absent if the group holds the one that is imagined after the last bit.
    empty: Option<String>,
    zeros: Option<String>,
}

/// Counts the zeros before the first one, where `position` gives each bit's place in `value`.
fn count_zeros(text: &mut String, width: usize, position: impl Fn(usize) -> usize) -> String {
    let bits = (0..width).map(|i| Some(format!("~{}", part("value", width, position(i), 1))));
    let mut groups: Vec<_> = bits.chain([None]).map(|empty| Group { empty, zeros: None }).collect();
    for level in 1..=count_width(width) {
        let merge = |(index, pair): (usize, &[Group])| {
            let (first, second) = (&pair[0], &pair[pair.len() - 1]);
            let first_is_empty = first.empty.as_deref().unwrap_or("1'b0");
            let value = match (&first.zeros, &second.zeros) {
                (Some(a), _) if first.empty.is_none() => format!("{{1'b0, {a}}}"),
                (Some(a), Some(b)) => format!("{{{first_is_empty}, {first_is_empty} ? {b} : {a}}}"),
                _ => first_is_empty.to_owned(),
            };
            emit!(text, "  wire {}zeros_{level}_{index} = {value};", range(level));
            let empty = second.empty.as_ref().map(|second_is_empty| {
                emit!(text, "  wire empty_{level}_{index} = {first_is_empty} & {second_is_empty};");
                format!("empty_{level}_{index}")
            });
            Group { empty, zeros: Some(format!("zeros_{level}_{index}")) }
        };
        groups = groups.chunks(2).enumerate().map(merge).collect();
    }
    format!("zeros_{}_0", count_width(width))
}

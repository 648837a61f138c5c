//! The meaning of each operator, on constants.

use num_bigint::BigUint;

use super::Op;

/// The value with `width` bits set.
pub(crate) fn ones(width: usize) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

/// The value of `op` on operands given with their widths, or `None` if it depends on state.
pub(super) fn evaluate(op: &Op, width: usize, operands: &[(&BigUint, usize)]) -> Option<BigUint> {
    let &(a, a_width) = operands.first()?;
    let b = || operands[1].0;
    let at_most = |value: &BigUint, limit| usize::try_from(value).map_or(limit, |v| v.min(limit));
    let sign_extended = |to: usize| match a.bit(a_width as u64 - 1) {
        true => a | (ones(to) ^ ones(a_width)),
        false => a.clone(),
    };
    let value = match op {
        Op::Constant(_)
        | Op::Input(_)
        | Op::Register(_)
        | Op::Forward(_)
        | Op::InstanceOutput { .. }
        | Op::ClockedRead { .. }
        | Op::AsyncRead(_) => return None,
        Op::Not => a ^ ones(width),
        Op::And => a & b(),
        Op::Or => a | b(),
        Op::Xor => a ^ b(),
        Op::Add => a + b(),
        Op::AddCarry => a + b() + operands[2].0,
        Op::Subtract => a + (b() ^ ones(width)) + 1u8,
        Op::Multiply | Op::MultiplySigned => a * b(),
        Op::MultiplyHigh => (a * b()) >> width,
        Op::ShiftLeft => a << at_most(b(), width),
        Op::ShiftRight => a >> at_most(b(), width),
        Op::ShiftRightSigned => sign_extended(2 * width) >> at_most(b(), width),
        Op::Equal => (a == b()).into(),
        Op::Less => (a < b()).into(),
        Op::LessSigned => {
            let sign = BigUint::from(1u8) << (a_width - 1);
            ((a ^ &sign) < (b() ^ &sign)).into()
        }
        Op::Any => (a.bits() > 0).into(),
        Op::Parity | Op::CountOnes => a.count_ones().into(),
        Op::LeadingZeros => (a_width as u64 - a.bits()).into(),
        Op::TrailingZeros => a.trailing_zeros().unwrap_or(a_width as u64).into(),
        Op::Select => operands[if a.bit(0) { 1 } else { 2 }].0.clone(),
        Op::Choose => operands[1 + at_most(a, operands.len() - 2)].0.clone(),
        Op::Slice(low) => a >> low,
        Op::Concat => {
            operands.iter().rfold(BigUint::ZERO, |high, &(part, width)| (high << width) | part)
        }
        Op::SignExtend => sign_extended(width),
        Op::Reverse => {
            (0..width as u64).fold(BigUint::ZERO, |high, i| (high << 1u8) + u8::from(a.bit(i)))
        }
    };
    Some(value & ones(width))
}

//! What an atomic operation leaves in memory.

use heddle_isa::Instruction;
use heddle_isa::field::{self, Atomic};

/// The successor of `old`, given the registers of `c`. With `flush`, FP32's subnormals are zeros.
pub fn evaluate_atomic(instruction: Instruction, old: u64, c: [u32; 4], flush: bool) -> u64 {
    let wide = instruction.get(field::WIDE);
    let pair = |first: usize| u64::from(c[first + 1]) << 32 | u64::from(c[first]);
    let [operand, replacement] = if wide { [pair(0), pair(2)] } else { [c[0].into(), c[1].into()] };
    let signed = |value: &u64| if wide { *value as i64 } else { (*value as i32).into() };
    let new = match instruction.get(field::ATOMIC) {
        Atomic::Add => old.wrapping_add(operand),
        Atomic::Min => old.min(operand),
        Atomic::Max => old.max(operand),
        Atomic::SignedMin => std::cmp::min_by_key(old, operand, signed),
        Atomic::SignedMax => std::cmp::max_by_key(old, operand, signed),
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::Exchange => operand,
        Atomic::CompareAndSwap if old == operand => replacement,
        Atomic::CompareAndSwap => old,
        Atomic::FloatAdd if wide => {
            let sum = f64::from_bits(old) + f64::from_bits(operand);
            if sum.is_nan() { u64::MAX >> 1 } else { sum.to_bits() }
        }
        Atomic::FloatAdd => {
            let kept = |x: f32| if flush && x.is_subnormal() { 0f32.copysign(x) } else { x };
            let [a, b] = [old, operand].map(|bits| kept(f32::from_bits(bits as u32)));
            if (a + b).is_nan() { u32::MAX >> 1 } else { kept(a + b).to_bits() }.into()
        }
    };
    if wide { new } else { (new as u32).into() }
}

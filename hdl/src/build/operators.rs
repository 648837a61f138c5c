//! Arithmetic, logic, shifts, comparisons and counts on `Bits`. No width changes implicitly.

use std::ops;

use super::{Bit, Bits, require};
use crate::netlist::{Op, count_width};

/// The right side of an operator: a [`Bits`], or a `u64` that takes the left side's width.
pub trait Operand {
    /// The operand as a signal, where a number is given `width` bits.
    #[track_caller]
    fn into_bits(self, width: usize) -> Bits;
}

impl Operand for Bits {
    fn into_bits(self, _: usize) -> Bits {
        self
    }
}

impl Operand for u64 {
    fn into_bits(self, width: usize) -> Bits {
        Bits::constant(width, self)
    }
}

/// How far to shift: a `usize`, or a [`Bits`] of any width.
pub trait ShiftAmount {
    /// The amount as a signal.
    fn into_amount(self) -> Bits;
}

impl ShiftAmount for Bits {
    fn into_amount(self) -> Bits {
        self
    }
}

impl ShiftAmount for usize {
    fn into_amount(self) -> Bits {
        Bits::constant(64, self as u64)
    }
}

macro_rules! operators {
    ($($bound:ident $build:ident: $trait:ident $method:ident $assign_trait:ident $assign:ident $op:ident;)*) => {$(
        impl<R: $bound> ops::$trait<R> for Bits {
            type Output = Bits;

            #[track_caller]
            fn $method(self, right: R) -> Bits {
                self.$build(Op::$op, right)
            }
        }

        impl<R: $bound> ops::$assign_trait<R> for Bits {
            #[track_caller]
            fn $assign(&mut self, right: R) {
                *self = self.$build(Op::$op, right);
            }
        }
    )*};
}

operators! {
    Operand binary: BitAnd bitand BitAndAssign bitand_assign And;
    Operand binary: BitOr bitor BitOrAssign bitor_assign Or;
    Operand binary: BitXor bitxor BitXorAssign bitxor_assign Xor;
    Operand binary: Add add AddAssign add_assign Add;
    Operand binary: Sub sub SubAssign sub_assign Subtract;
    Operand binary: Mul mul MulAssign mul_assign Multiply;
    ShiftAmount shift: Shl shl ShlAssign shl_assign ShiftLeft;
    ShiftAmount shift: Shr shr ShrAssign shr_assign ShiftRight;
}

impl ops::Not for Bits {
    type Output = Bits;

    #[track_caller]
    fn not(self) -> Bits {
        Bits::node(Op::Not, self.width(), &[self])
    }
}

impl ops::Neg for Bits {
    type Output = Bits;

    #[track_caller]
    fn neg(self) -> Bits {
        Bits::zero(self.width()) - self
    }
}

impl Bits {
    #[track_caller]
    fn matching(self, right: impl Operand) -> Bits {
        let right = right.into_bits(self.width());
        require!(
            self.width == right.width,
            "the operands are {} and {} bits wide; extend or slice one of them",
            self.width,
            right.width
        );
        right
    }

    #[track_caller]
    fn binary(self, op: Op, right: impl Operand) -> Bits {
        Bits::node(op, self.width(), &[self, self.matching(right)])
    }

    #[track_caller]
    fn shift(self, op: Op, amount: impl ShiftAmount) -> Bits {
        Bits::node(op, self.width(), &[self, amount.into_amount()])
    }

    /// Shifts right, filling with copies of the top bit.
    #[track_caller]
    pub fn shift_right_signed(self, amount: impl ShiftAmount) -> Bits {
        self.shift(Op::ShiftRightSigned, amount)
    }

    /// The bit at a computed position; zero past the top.
    #[track_caller]
    pub fn bit_at(self, index: Bits) -> Bit {
        (self >> index).bit(0)
    }

    /// Equal.
    #[track_caller]
    pub fn eq(self, right: impl Operand) -> Bit {
        Bits::node(Op::Equal, 1, &[self, self.matching(right)])
    }

    /// Not equal.
    #[track_caller]
    pub fn ne(self, right: impl Operand) -> Bit {
        !self.eq(right)
    }

    /// Less, unsigned.
    #[track_caller]
    pub fn lt(self, right: impl Operand) -> Bit {
        Bits::node(Op::Less, 1, &[self, self.matching(right)])
    }

    /// Greater, unsigned.
    #[track_caller]
    pub fn gt(self, right: impl Operand) -> Bit {
        self.matching(right).lt(self)
    }

    /// Less or equal, unsigned.
    #[track_caller]
    pub fn le(self, right: impl Operand) -> Bit {
        !self.gt(right)
    }

    /// Greater or equal, unsigned.
    #[track_caller]
    pub fn ge(self, right: impl Operand) -> Bit {
        !self.lt(right)
    }

    /// Less, in two's complement.
    #[track_caller]
    pub fn lt_signed(self, right: impl Operand) -> Bit {
        Bits::node(Op::LessSigned, 1, &[self, self.matching(right)])
    }

    /// Greater, in two's complement.
    #[track_caller]
    pub fn gt_signed(self, right: impl Operand) -> Bit {
        self.matching(right).lt_signed(self)
    }

    /// Less or equal, in two's complement.
    #[track_caller]
    pub fn le_signed(self, right: impl Operand) -> Bit {
        !self.gt_signed(right)
    }

    /// Greater or equal, in two's complement.
    #[track_caller]
    pub fn ge_signed(self, right: impl Operand) -> Bit {
        !self.lt_signed(right)
    }

    /// Whether some bit is set.
    #[track_caller]
    pub fn any(self) -> Bit {
        Bits::node(Op::Any, 1, &[self])
    }

    /// Whether every bit is set.
    #[track_caller]
    pub fn all(self) -> Bit {
        self.eq(Bits::ones(self.width()))
    }

    /// Whether no bit is set.
    #[track_caller]
    pub fn none(self) -> Bit {
        !self.any()
    }

    /// Whether an odd number of bits is set.
    #[track_caller]
    pub fn parity(self) -> Bit {
        Bits::node(Op::Parity, 1, &[self])
    }

    /// `!self | consequence`.
    #[track_caller]
    pub fn implies(self, consequence: Bits) -> Bits {
        !self | consequence
    }

    /// The whole unsigned product, as wide as both operands together.
    #[track_caller]
    pub fn multiply(self, right: Bits) -> Bits {
        let width = self.width() + right.width();
        self.extend(width) * right.extend(width)
    }

    /// The whole two's complement product, as wide as both operands together.
    #[track_caller]
    pub fn multiply_signed(self, right: Bits) -> Bits {
        let width = self.width() + right.width();
        self.sign_extend(width).binary(Op::MultiplySigned, right.sign_extend(width))
    }

    /// `self + right + carry` on one carry chain, one bit wider than the operands.
    #[track_caller]
    pub fn add_with_carry(self, right: impl Operand, carry: Bit) -> Bits {
        let width = self.width() + 1;
        let right = self.matching(right).extend(width);
        Bits::node(Op::AddCarry, width, &[self.extend(width), right, carry.require_bit("a carry")])
    }

    /// The number of clear bits above the highest set one; the width if none is set.
    #[track_caller]
    pub fn leading_zeros(self) -> Bits {
        Bits::node(Op::LeadingZeros, count_width(self.width()), &[self])
    }

    /// The number of clear bits below the lowest set one; the width if none is set.
    #[track_caller]
    pub fn trailing_zeros(self) -> Bits {
        Bits::node(Op::TrailingZeros, count_width(self.width()), &[self])
    }

    /// The number of set bits.
    #[track_caller]
    pub fn count_ones(self) -> Bits {
        Bits::node(Op::CountOnes, count_width(self.width()), &[self])
    }
}

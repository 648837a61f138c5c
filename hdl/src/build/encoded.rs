//! Signals that hold a variant of a Rust enum.

use std::marker::PhantomData;

use super::{Bit, Bits, Bundle, CallSite, LeafPath, LeafVisitor, any_of, require};

/// A fieldless enum with a binary code for each variant. Derive it.
pub trait Encoded {
    /// Each variant's code and name.
    const VARIANTS: &'static [(u64, &'static str)];

    /// This variant's code.
    fn code(&self) -> u64;
}

/// A signal that holds a variant of `E`, and shows it by name in waveforms.
#[derive(Debug)]
pub struct Enum<E> {
    bits: Bits,
    variants: PhantomData<fn() -> E>,
}

impl<E> Clone for Enum<E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Enum<E> {}

impl<E: Encoded> Enum<E> {
    /// The number of bits in the code.
    pub fn width() -> usize {
        E::VARIANTS.iter().fold(1, |codes, (code, _)| codes | code).ilog2() as usize + 1
    }

    /// A constant.
    pub fn of(variant: E) -> Self {
        Self::from_bits(Bits::constant(Self::width(), variant.code()))
    }

    /// The constant with code zero, for use as a shape.
    pub fn shape() -> Self {
        Self::from_bits(Bits::zero(Self::width()))
    }

    /// Reads `bits` as a code.
    #[track_caller]
    pub fn from_bits(bits: Bits) -> Self {
        let (name, needed, given) = (std::any::type_name::<E>(), Self::width(), bits.width());
        require!(needed == given, "`{name}` is encoded in {needed} bits, not {given}");
        let kind = name.rsplit("::").next().unwrap_or(name);
        Enum { bits: bits.enumerated(kind, E::VARIANTS), variants: PhantomData }
    }

    /// The code.
    pub fn bits(self) -> Bits {
        self.bits
    }

    /// Whether the signal holds `variant`.
    #[track_caller]
    pub fn is(self, variant: E) -> Bit {
        self.bits.eq(variant.code())
    }

    /// Whether the signal holds one of `variants`.
    #[track_caller]
    pub fn is_any(self, variants: &[E]) -> Bit {
        let _site = CallSite::enter();
        any_of(variants.iter().map(|variant| self.bits.eq(variant.code())))
    }
}

impl<E> Bundle for Enum<E> {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        Enum { bits: self.bits.map_leaves(path, visit), variants: PhantomData }
    }
}

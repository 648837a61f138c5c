//! The CRC-32 of Ethernet and zlib, a byte a cycle.

use super::prelude::*;

/// The checksum of any bytes that end with their own checksum.
pub const RESIDUE: usize = 0x2144_df1c;
const POLYNOMIAL: usize = 0xedb8_8320;

#[derive(LogicBlock)]
pub struct Checksum {
    pub clock: Signal<In, Clock>,
    pub clear: Signal<In, Bit>,
    pub take: Signal<In, Bit>,
    pub data: Signal<In, Bits<8>>,
    pub value: Signal<Out, Word>,
    /// The inverse of the division's remainder, which therefore starts as all ones.
    total: DFF<Word>,
    remainder: Signal<Local, Word>,
    polynomial: Constant<Word>,
}

impl Default for Checksum {
    fn default() -> Self {
        Self {
            clock: new(),
            clear: new(),
            take: new(),
            data: new(),
            value: new(),
            total: new(),
            remainder: new(),
            polynomial: constant(POLYNOMIAL),
        }
    }
}

impl Logic for Checksum {
    #[hdl_gen]
    fn update(&mut self) {
        dff_setup!(self, clock, total);
        self.value.next = self.total.q.val();
        self.remainder.next = !self.total.q.val() ^ bit_cast::<32, 8>(self.data.val());
        for _bit in 0..8 {
            if self.remainder.val().get_bit(0) {
                self.remainder.next = (self.remainder.val() >> 1) ^ self.polynomial.val();
            } else {
                self.remainder.next = self.remainder.val() >> 1;
            }
        }
        if self.clear.val() {
            self.total.d.next = 0.into();
        } else if self.take.val() {
            self.total.d.next = !self.remainder.val();
        }
    }
}

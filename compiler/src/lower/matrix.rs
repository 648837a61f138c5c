//! `ldmatrix` and `movmatrix`, with which a warp loads and transposes matrices of 8 by 8 halves.
//!
//! Eight threads give the addresses of a matrix's rows. Thread t gets halves 2(t % 4) and 2(t % 4) + 1 of row t / 4,
//! or with `.trans`, half t / 4 of those two rows.

use heddle_isa::field::Special;

use super::convert::pack;
use super::memory::Access;
use super::number::Number;
use super::{Lowered, Lowering};
use crate::ptx::{StateSpace, Type};

const ROWS: u64 = 8;
const HALF: Type = Type { bits: 16, ..Type::U32 };

impl<'a> Lowering<'a, '_> {
    pub(super) fn transpose_matrix(&mut self) -> Lowered {
        for word in ["sync", "aligned", "m8n8", "trans", "b16"] {
            self.modifiers.require(&[word])?;
        }
        let (word, lane) = (self.source(1, Type::U32)?, self.code.hardware(Special::Lane));
        self.gather_warp();
        let [even, odd] = [0, 4].map(|row| word.in_lane((lane & 3) << 3 | row | lane >> 3));
        let bytes = (lane >> 2 & 1).multiply_add(0x2222, 0x5410);
        self.result(even.permute(bytes, odd), Type::U32)
    }

    pub(super) fn load_matrices(&mut self) -> Lowered {
        if let Some(other) = self.modifiers.one_of(&["m16n16", "m8n16"]) {
            return Err(self.modifiers.unsupported(other));
        }
        for word in ["sync", "aligned", "m8n8", "b16"] {
            self.modifiers.require(&[word])?;
        }
        let count = self.modifiers.require(&["x1", "x2", "x4"])?;
        let space = self.modifiers.one_of(&["shared", "shared::cta"]).map(|_| StateSpace::Shared);
        let (transposes, address) = (self.modifiers.take("trans"), self.address(1, space)?);
        let lane = self.code.hardware(Special::Lane);
        let (major, minor) = (lane >> 2, lane & 3);
        self.gather_warp();
        let matrices = 0..u64::from(count.as_bytes()[1] - b'0');
        // For each matrix, the address of the row that is `first` in this thread.
        let rows = |first: Number<'a>| {
            Vec::from_iter(matrices.clone().map(|it| address.in_lane(first + ROWS * it)))
        };
        let load = |ty, address| Access::plain(space, ty, 1, address).load(false)[0];
        let words = match transposes {
            true => {
                let pairs = rows(minor << 1).into_iter().zip(rows(minor << 1 | 1));
                let halves = |pair: (_, _)| {
                    [pair.0, pair.1].map(|row: Number<'a>| load(HALF, row + (major << 1)))
                };
                Vec::from_iter(pairs.map(|pair| pack(&halves(pair))))
            }
            false => Vec::from_iter(
                rows(major).into_iter().map(|row| load(Type::U32, row + (minor << 2))),
            ),
        };
        let targets = self.vector(0, words.len() as u32)?;
        targets.iter().zip(words).try_for_each(|(target, word)| self.write(target, word))
    }
}

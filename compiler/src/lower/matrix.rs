//! `ldmatrix`, with which a warp loads matrices of 8 by 8 halves from shared memory.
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
    /// For each of N matrices, the address of the row that is `first` in this thread.
    fn rows<const N: usize>(&self, address: Number<'a>, first: Number<'a>) -> Vec<Number<'a>> {
        let (name, everyone) =
            (format!("ldmatrix.x{N}"), self.code.literal(u32::MAX.into(), Type::U32));
        let rows: [_; N] =
            self.with_threads(&name, everyone, [address, first], |_, [address, first]| {
                std::array::from_fn(|matrix| address.in_lane(first + ROWS * matrix as u64))
            });
        rows.into()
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
        let rows = |first| match count {
            "x1" => self.rows::<1>(address, first),
            "x2" => self.rows::<2>(address, first),
            _ => self.rows::<4>(address, first),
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

//! `suld` and `sust`, on surface objects.
//!
//! A surface has a texture's handle and tiles. As on Fermi, the thread works out the address, and makes an
//! ordinary load or store.

use heddle_isa::field::{Combine, Compare};
use heddle_isa::texture::{Format, Geometry, TILE_ROW_BYTES, TILE_ROWS, handle};

use super::memory::Access;
use super::number::{Number, Term};
use super::texture::Dimensions;
use super::{Lowered, Lowering};
use crate::ir::Operand;
use crate::ptx::{StateSpace, Type};

fn part(handle: Number, bits: std::ops::Range<usize>) -> Number {
    (handle >> bits.start as u64).lower() & ((1u64 << bits.len()) - 1)
}

/// The base-2 logarithm of a texel's size in bytes.
fn texel_size(handle: Number) -> Number {
    let widths =
        Format::CODES.iter().rfold(0, |all, it| all << 2 | u64::from(it.0.bytes().ilog2()));
    let code = part(handle, handle::FORMAT);
    (widths.beside(code) >> (code << 1) & 3) + part(handle, handle::CHANNELS)
}

/// The address of so many `bytes` at a place whose x counts bytes, and whether they lie outside the surface. If it
/// `clamps`, the nearest place inside is taken.
fn locate<'a>(
    handle: Number<'a>,
    dimensions: Dimensions,
    place: [Number<'a>; 3],
    bytes: u32,
    clamps: bool,
) -> (Number<'a>, Operand) {
    let code = handle.code;
    let geometry = if dimensions.is_deep() { Geometry::Deep } else { Geometry::Flat };
    let [last_x, last_y, last_z] = geometry.lasts().map(|bits| part(handle, bits));
    let row_bytes = (last_x + 1) << texel_size(handle);
    let lasts = [(row_bytes - u64::from(bytes)) & !u64::from(bytes - 1), last_y, last_z];
    let beyond = [0, 1, 2].map(|axis| place[axis].unsigned().is(Compare::Gt, lasts[axis]));
    let outside = beyond.into_iter().reduce(|a, b| code.combine(Combine::Or, a, b));
    let [x, y, z] = [0, 1, 2].map(|axis| match clamps {
        // A layer is counted without a sign.
        true if axis == 2 && dimensions.has_layers => place[axis].unsigned().min(lasts[axis]),
        true => place[axis].signed().min(lasts[axis].signed()).max(0).unsigned(),
        false => place[axis].unsigned(),
    });

    let [rows, row] = [TILE_ROWS, TILE_ROW_BYTES].map(|count| count as u64);
    let [down, across] = [rows, row].map(|count| u64::from(count.ilog2()));
    let tiles_down = z.multiply_add((last_y >> down) + 1, y >> down);
    let tile = tiles_down.multiply_add((row_bytes + (row - 1)) >> across, x >> across);
    let tiled = (tile << down | y & (rows - 1)) << across | x & (row - 1);
    let offset =
        if dimensions.is_deep() { tiled } else { tiled.unless(last_y.is(Compare::Eq, 0), x) };
    let start = handle.upper() & !u64::from(geometry.alignment() - 1);
    (start + offset, outside.expect("there are axes"))
}

impl Lowering<'_, '_> {
    pub(super) fn surface(&mut self) -> Lowered {
        let stores = self.modifiers.opcode == "sust";
        if self.modifiers.take("p") {
            return Err(self.modifiers.unsupported("p"));
        }
        self.modifiers.require(&["b"])?;
        let (dimensions, lanes) = (self.dimensions()?, self.lane_count());
        self.modifiers.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
        let ty = self.modifiers.ty(&[&["b8", "b16", "b32", "b64"]])?;
        let edge = self.modifiers.require(&["trap", "clamp", "zero"])?;
        let (handle, place) = self.place(usize::from(!stores), dimensions, Type::S32)?;
        let (address, outside) =
            locate(handle, dimensions, place, ty.bytes() * lanes, edge == "clamp");
        // A null address faults.
        let address = if edge == "trap" { address.unless(outside, 0) } else { address };
        let access = Access::plain(StateSpace::Global, ty, lanes, address);

        let (code, after) = (self.code, self.code.add_block());
        let results = Vec::from_iter((0..lanes).map(|_| code.variable(ty)));
        results.iter().for_each(|&result| code.set(result, code.literal(0, ty)));
        if edge == "zero" {
            code.branch(outside, after);
        }
        let operands = self.vector(usize::from(stores), lanes)?;
        if stores {
            let values = operands.iter().map(|lane| self.read(lane, ty));
            access.store(&values.collect::<Lowered<Vec<_>>>()?);
        } else {
            results.iter().zip(access.load(false)).for_each(|(&result, it)| code.set(result, it));
        }
        code.jump(after);
        code.enter(after);
        let written = operands.iter().zip(results).filter(|_| !stores);
        written.into_iter().try_for_each(|(target, result)| self.write(target, result))
    }
}

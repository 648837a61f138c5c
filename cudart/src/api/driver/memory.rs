//! The driver's copies and fills, and what it says of a pointer.

use crate::api::copy::{End, Extent};
use crate::api::memory::Whereabouts;
use crate::api::transfer::INFERRED;
use crate::api::work::Work;
use crate::api::{Called, Code, Runtime, require};
use crate::host::Arguments;

/// Values of `CUmemorytype`.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;
const UNIFIED: u32 = 4;

impl Runtime<'_, '_> {
    /// One end of a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D`: its type, its three kinds of address, and where it starts.
    fn end(
        &self,
        [kind, host, device, array]: [u64; 4],
        sizes: [u64; 2],
        from: [u64; 3],
    ) -> Called<End> {
        match kind as u32 {
            HOST => Ok(End::within(host, sizes, from)),
            DEVICE | UNIFIED => Ok(End::within(device, sizes, from)),
            ARRAY => self.in_array(array, from),
            _ => Err(Code::INVALID_VALUE),
        }
    }

    fn copy_2d(&mut self, parameters: u64) -> Called<Work> {
        let given = self.host.read(parameters, 128)?;
        let [width, rows] = given.longs(112);
        let [to, from] = [56, 0].map(|offset| {
            let [x, y, place @ .., pitch] = given.longs::<7>(offset);
            self.end(place, [if rows == 1 { pitch.max(width) } else { pitch }, 0], [x, y, 0])
        });
        self.copy([to?, from?], Extent([width, rows, 1]), INFERRED, [false; 2])
    }

    pub(in crate::api) fn driver_copy_3d(&mut self, parameters: u64) -> Called<Work> {
        let given = self.host.read(parameters, 200)?;
        let extent = Extent(given.longs(176));
        let [to, from] = [88, 0].map(|offset| {
            let [x, y, z, _, place @ .., _, pitch, rows] = given.longs::<11>(offset);
            let is_one_row = extent.0[1..] == [1, 1];
            self.end(
                place,
                [if is_one_row { pitch.max(extent.0[0]) } else { pitch }, rows],
                [x, y, z],
            )
        });
        self.copy([to?, from?], extent, INFERRED, [false; 2])
    }

    /// The work of a call, by its name without `Async`, and the place among the arguments at which a stream would be.
    fn driver_transfer(
        &mut self,
        name: &str,
        [a, b, c, d, e, ..]: Arguments,
    ) -> Called<(Work, usize)> {
        if let Some((shape, bits)) = name
            .strip_prefix("MemsetD")
            .map(|it| it.split_at(2 * usize::from(it.starts_with("2D"))))
        {
            let bytes = bits.parse::<u32>().map_err(|_| Code::NO_SUCH_CALL)? / 8;
            return Ok(match shape {
                "" => (self.fill(End::flat(a), (b, bytes), Extent::line(c))?, 3),
                _ => (self.fill(End::rows(a, b), (c, bytes), Extent([d, e, 1]))?, 5),
            });
        }
        let in_array = |array, byte| self.in_array(array, [byte, 0, 0]);
        let (ends, bytes, kind, stream) = match name.trim_start_matches("Memcpy") {
            "2D" | "2DUnaligned" => return Ok((self.copy_2d(a)?, 1)),
            "3D" | "3DPeer" => return Ok((self.driver_copy_3d(a)?, 1)),
            "" => ([a, b].map(End::flat), c, INFERRED, 3),
            "HtoD" => ([a, b].map(End::flat), c, 1, 3),
            "DtoH" => ([a, b].map(End::flat), c, 2, 3),
            "DtoD" => ([a, b].map(End::flat), c, 3, 3),
            "Peer" => ([a, c].map(End::flat), e, 3, 5),
            "HtoA" | "DtoA" => ([in_array(a, b)?, End::flat(c)], d, INFERRED, 4),
            "AtoH" | "AtoD" => ([End::flat(a), in_array(b, c)?], d, INFERRED, 4),
            "AtoA" => ([in_array(a, b)?, in_array(c, d)?], e, INFERRED, 5),
            _ => return Err(Code::NO_SUCH_CALL),
        };
        Ok((self.copy(ends, Extent::line(bytes), kind, [false; 2])?, stream))
    }

    /// By its `CUpointer_attribute`. For memory that CUDA does not know, it is zero or fails.
    fn pointer_attribute(
        &mut self,
        out: u64,
        attribute: u32,
        address: u64,
        must_be_known: bool,
    ) -> Called {
        let Whereabouts { kind, device, host, range: [start, bytes] } =
            self.whereabouts(address)?;
        let owner =
            self.context.memory.around(address).map(|it| it.owner).or(self.current_context().ok());
        let (value, size) = match attribute {
            1 => (owner.unwrap_or(0), 8),
            2 => (kind.min(DEVICE).into(), 4),
            3 => (device, 8),
            4 => (host, 8),
            7 | 11 => (start, 8),
            8 => ((kind == 3).into(), 4),
            6 | 9 | 10 | 15 => (0, 4),
            12 => (bytes, 8),
            13 => (1, 4),
            17 => (self.context.pools.pool_of(start).unwrap_or(0), 8),
            _ => return Err(Code::INVALID_VALUE),
        };
        require(!must_be_known || kind != 0 && (attribute != 4 || host != 0))?;
        let unknown = if attribute == 9 { -2i64 as u64 } else { 0 };
        self.host.write(out, &if kind == 0 { unknown } else { value }.to_le_bytes()[..size])
    }

    pub(super) fn memory_call(&mut self, name: &str, arguments: Arguments) -> Called {
        let [a, b, c, d, ..] = arguments;
        match name {
            "PointerGetAttribute" => self.pointer_attribute(a, b as u32, c, true),
            "PointerGetAttributes" => {
                let outs = self.host.read_longs(c, u64::from(a as u32))?;
                (b..).step_by(4).zip(outs).try_for_each(|(attribute, out)| {
                    self.pointer_attribute(out, self.host.read(attribute, 4)?.int(0), d, false)
                })
            }
            "PointerSetAttribute" => require(self.whereabouts(c)?.kind != 0),
            "MemGetAddressRange" => match self.whereabouts(c)? {
                Whereabouts { kind: 0, .. } => Err(Code::NOT_FOUND),
                Whereabouts { range: [start, bytes], .. } => self
                    .host
                    .offer(a, &start.to_le_bytes())
                    .and(self.host.offer(b, &bytes.to_le_bytes())),
            },
            _ => {
                let plain = name.trim_end_matches("Async");
                let (work, stream) = self.driver_transfer(plain, arguments)?;
                self.carry_out(work, (plain != name).then_some(arguments[stream]))
            }
        }
    }
}

//! `cudaMemcpy` and `cudaMemset` in all their forms, as so many rows of bytes.

use heddle_isa::texture::{TILE_ROW_BYTES, Texture};
use heddle_runtime::Pointer;
use heddle_runtime::sanitize::Mistake;

use super::code::require;
use super::{Called, Code, Runtime};

/// Bytes in a row, rows in a plane, and planes.
#[derive(Clone, Copy)]
pub struct Extent(pub [u64; 3]);

impl Extent {
    fn rows(self) -> impl Iterator<Item = (u64, u64)> {
        let [_, rows, planes] = self.0;
        (0..planes).flat_map(move |plane| (0..rows).map(move |row| (row, plane)))
    }

    fn bytes(self) -> u64 {
        self.0.into_iter().fold(1, u64::saturating_mul)
    }
}

/// Which ends a `cudaMemcpyKind` says are on the device: the target, and the source.
#[derive(Clone, Copy)]
pub struct Direction([bool; 2]);

impl Direction {
    /// `cudaMemcpyDefault`.
    pub const INFERRED: u64 = 4;

    /// `needed` says which ends can only be on the device, being symbols or arrays.
    pub fn new(kind: u64, needed: [bool; 2]) -> Called<Self> {
        let (kind, needed) = (kind as u32, u32::from(needed[0]) | u32::from(needed[1]) << 1);
        let agrees = kind < 4 && needed & !kind == 0 || u64::from(kind) == Self::INFERRED;
        agrees.then_some(Self([kind & 1 != 0, kind & 2 != 0])).ok_or(Code::INVALID_DIRECTION)
    }
}

/// The target or the source of a copy.
#[derive(Clone, Copy)]
pub enum End {
    /// Memory of the host or of the device, with the bytes from row to row and from plane to plane.
    Linear { start: u64, strides: [u64; 2] },
    /// An array, from a byte of one of its rows. Bytes past the end of a row go on in the next.
    Array { start: Pointer, layout: Texture, from: [u64; 2] },
}

impl End {
    pub fn flat(start: u64) -> Self {
        Self::rows(start, u64::MAX)
    }

    pub fn rows(start: u64, pitch: u64) -> Self {
        Self::planes(start, pitch, 0)
    }

    pub fn planes(start: u64, pitch: u64, rows: u64) -> Self {
        Self::Linear { start, strides: [pitch, pitch.saturating_mul(rows)] }
    }

    fn address(self, (row, plane): (u64, u64)) -> Option<u64> {
        let Self::Linear { start, strides } = self else { return None };
        let skipped =
            row.saturating_mul(strides[0]).saturating_add(plane.saturating_mul(strides[1]));
        Some(start.saturating_add(skipped))
    }

    /// Where the bytes of a row lie in an array's tiles: each piece's address and length.
    fn pieces(self, row: u64, bytes: u64) -> impl Iterator<Item = (Pointer, usize)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let Self::Array { start, layout, from } = self else { return None };
            let texel = u64::from(layout.texel_bytes());
            let (width, byte) = (u64::from(layout.size[0]) * texel, from[0] + done);
            let (x, y, tile) = (byte % width, from[1] + row + byte / width, TILE_ROW_BYTES as u64);
            let length = (bytes - done).min(width - x).min(tile - x % tile);
            done += length;
            let offset = layout.offset([(x / texel) as u32, y as u32]) + x % texel;
            (length > 0).then(|| (start.offset(offset as u32), length as usize))
        })
    }
}

impl Runtime<'_> {
    fn original(&self, address: u64) -> u64 {
        self.context.registered.original(address)
    }

    /// Where a row starts, if it is in the device's plain memory.
    fn on_device(&self, end: End, row: (u64, u64)) -> Option<Pointer> {
        self.device.pointer(self.original(end.address(row)?))
    }

    /// Makes sure, before anything is written, that every row is within bounds.
    fn check(&mut self, end: End, extent: Extent, is_device: bool) -> Called {
        let [width, rows, planes] = extent.0;
        match end {
            End::Linear { strides: [pitch, _], .. } if width > pitch => Err(Code::INVALID_PITCH),
            End::Linear { start, .. } => match self.on_device(end, (0, 0)) {
                Some(first) => {
                    let last = end.address((rows - 1, planes - 1)).unwrap_or(start);
                    let span = (last - start).saturating_add(width);
                    let fits = self.device.read(first, span as usize).is_ok();
                    if !fits {
                        self.blame_host(Mistake::OutOfBounds, |place| {
                            format!("the host reaches {span} bytes, outside an allocation, from {place}")
                        }, first);
                    }
                    require(fits)
                }
                None => {
                    let is_pinned = self.context.registered.start(self.original(start)).is_some();
                    require(start != 0 && (is_pinned || !is_device))
                }
            },
            End::Array { layout, from: [x, y], .. } => {
                let [row_bytes, height] = [layout.size[0] * layout.texel_bytes(), layout.size[1]];
                let touched = x.saturating_add(width).div_ceil(row_bytes.into());
                let fits = y.saturating_add(rows.max(touched)) <= height.into();
                require(fits && planes == 1 && (rows == 1 || touched == 1))
            }
        }
    }

    fn blame_host(
        &mut self,
        mistake: Mistake,
        message: impl FnOnce(String) -> String,
        at: Pointer,
    ) {
        let line = self.caller();
        if let Some(sanitizer) = self.device.sanitizer_mut() {
            sanitizer.add(mistake, line, message(sanitizer.describe(at)));
        }
    }

    fn read_row(&mut self, end: End, row: (u64, u64), bytes: u64) -> Called<Vec<u8>> {
        let pieces = match (self.on_device(end, row), end.address(row)) {
            (Some(start), _) => vec![(start, bytes as usize)],
            (None, Some(start)) => {
                return Ok(self.host.read(self.original(start), bytes as usize)?.0);
            }
            (None, None) => end.pieces(row.0, bytes).collect(),
        };
        let pieces = pieces.into_iter().map(|(start, bytes)| self.device.read(start, bytes));
        Ok(pieces.collect::<Result<Vec<_>, _>>().map_err(|_| Code::INVALID_VALUE)?.concat())
    }

    fn write_row(&mut self, end: End, row: (u64, u64), mut bytes: &[u8]) -> Called {
        let pieces = match (self.on_device(end, row), end.address(row)) {
            (Some(start), _) => vec![(start, bytes.len())],
            (None, Some(start)) => return self.host.write(self.original(start), bytes),
            (None, None) => end.pieces(row.0, bytes.len() as u64).collect(),
        };
        pieces.into_iter().try_for_each(|(start, length)| {
            let piece = bytes.split_off(..length).unwrap_or_default();
            require(self.device.write(start, piece).is_ok())
        })
    }

    /// A transfer takes the time that the device's memory would.
    fn spend(&mut self, extent: Extent) {
        let config = self.device.config();
        self.lasting.time.cycles += config.memory_latency as f64;
        self.lasting.time.cycles += extent.bytes() as f64 / config.memory_bytes_per_cycle();
    }

    pub(super) fn copy(
        &mut self,
        to: End,
        from: End,
        extent: Extent,
        direction: Direction,
    ) -> Called {
        if extent.bytes() == 0 {
            return Ok(());
        }
        self.check(to, extent, direction.0[0])?;
        self.check(from, extent, direction.0[1])?;
        self.spend(extent);
        self.move_rows(to, from, extent)
    }

    pub(super) fn move_rows(&mut self, to: End, from: End, extent: Extent) -> Called {
        let width = extent.0[0];
        require(width <= 4 * self.device.config().device_bytes() as u64)?;
        for row in extent.rows() {
            let (target, source) = (self.on_device(to, row), self.on_device(from, row));
            let stays = to.address(row).is_none_or(|to| target.is_some() && !self.is_visible(to));
            let sanitizer = self.device.sanitizer().filter(|_| !stays);
            if let Some(at) = sanitizer.and_then(|it| it.find_unwritten(source?, width as usize)) {
                let message = |place| format!("the host reads uninitialised memory, at {place}");
                self.blame_host(Mistake::Uninitialised, message, at);
            }
            match (target, source) {
                (Some(to), Some(from)) if stays => {
                    require(self.device.copy(to, from, width as usize).is_ok())?;
                }
                _ => self.read_row(from, row, width).and_then(|it| self.write_row(to, row, &it))?,
            }
        }
        Ok(())
    }

    pub(super) fn fill(&mut self, to: End, value: u8, extent: Extent) -> Called {
        if extent.bytes() == 0 {
            return Ok(());
        }
        self.check(to, extent, true).map_err(|_| Code::INVALID_VALUE)?;
        require(extent.0[0] <= self.device.config().device_bytes() as u64)?;
        self.spend(extent);
        let bytes = vec![value; extent.0[0] as usize];
        extent.rows().try_for_each(|row| self.write_row(to, row, &bytes))
    }

    /// `cudaMemcpy3DParms`. Beside an array, the width counts its texels.
    pub(super) fn copy_3d(&mut self, parameters: u64) -> Called {
        let parameters = self.host.read(parameters, 160)?;
        let mut texel = 1;
        let [from, to] = [0, 64].map(|offset| {
            let [array, x, y, z, start, pitch, _, rows] =
                std::array::from_fn(|field| parameters.long(offset + 8 * field));
            require((array == 0) != (start == 0))?;
            if array == 0 {
                let origin = End::planes(start, pitch, rows).address((y, z)).unwrap_or(start);
                return Ok(End::planes(origin.saturating_add(x), pitch, rows));
            }
            texel = self.array(array)?.layout.texel_bytes().into();
            require(z == 0).and_then(|()| self.in_array(array, x.saturating_mul(texel), y))
        });
        let [width, height, depth] = [128, 136, 144].map(|offset| parameters.long(offset));
        let (width, is_array) = (width.saturating_mul(texel), |end| parameters.long(end) != 0);
        let direction = Direction::new(parameters.int(152).into(), [64, 0].map(is_array))?;
        for end in [0, 64].into_iter().filter(|&end| !is_array(end)) {
            let [x, pitch, rows] = [8, 40, 56].map(|field| parameters.long(end + field));
            if depth > 1 && height > rows {
                return Err(Code::INVALID_PITCH);
            }
            require(x == 0 || height.max(depth) <= 1 || x.saturating_add(width) <= pitch)?;
        }
        self.copy(to?, from?, Extent([width, height, depth]), direction)
    }
}

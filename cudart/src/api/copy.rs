//! Copies and fills, as so many rows of bytes.

use std::rc::Rc;

use heddle_isa::texture::{TILE_ROW_BYTES, Texture};
use heddle_runtime::Pointer;
use heddle_runtime::sanitize::{Line, Mistake};

use super::{Called, Code, Runtime, require};

/// Bytes in a row, rows in a plane, and planes.
#[derive(Clone, Copy)]
pub struct Extent(pub [u64; 3]);

impl Extent {
    pub fn line(bytes: u64) -> Self {
        Self([bytes, 1, 1])
    }

    fn rows(self) -> impl Iterator<Item = (u64, u64)> {
        let [_, rows, planes] = self.0;
        (0..planes).flat_map(move |plane| (0..rows).map(move |row| (row, plane)))
    }

    pub fn bytes(self) -> u64 {
        self.0.into_iter().fold(1, u64::saturating_mul)
    }
}

/// The target or the source of a copy.
#[derive(Clone, Copy)]
pub enum End {
    /// Memory of the host or of the device, with the bytes from row to row and from plane to plane.
    Linear { start: u64, strides: [u64; 2] },
    /// An array, from a byte of one of its rows in one of its slices. Bytes past the end of a row go on in the next.
    Array { start: Pointer, layout: Texture, from: [u64; 3] },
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

    /// The same from a byte of one of the rows.
    pub fn within(start: u64, [pitch, rows]: [u64; 2], [x, y, z]: [u64; 3]) -> Self {
        let origin = Self::planes(start, pitch, rows).address((y, z)).unwrap_or(start);
        Self::planes(origin.saturating_add(x), pitch, rows)
    }

    pub fn address(self, (row, plane): (u64, u64)) -> Option<u64> {
        let Self::Linear { start, strides } = self else { return None };
        let skipped =
            row.saturating_mul(strides[0]).saturating_add(plane.saturating_mul(strides[1]));
        Some(start.saturating_add(skipped))
    }

    /// Where the bytes of a row lie in an array's tiles: each piece's address and length.
    fn pieces(
        self,
        (row, plane): (u64, u64),
        bytes: u64,
    ) -> impl Iterator<Item = (Pointer, usize)> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let Self::Array { start, layout, from } = self else { return None };
            let texel = u64::from(layout.texel_bytes());
            let (width, byte) = (u64::from(layout.size[0]) * texel, from[0] + done);
            let (x, y, tile) = (byte % width, from[1] + row + byte / width, TILE_ROW_BYTES as u64);
            let length = (bytes - done).min(width - x).min(tile - x % tile);
            done += length;
            let offset =
                layout.offset([x / texel, y, from[2] + plane].map(|it| it as u32)) + x % texel;
            (length > 0).then(|| (start.offset(offset as u32), length as usize))
        })
    }
}

#[derive(Clone)]
pub struct Copy {
    pub to: End,
    pub from: End,
    pub extent: Extent,
    /// A `cudaMemcpyKind`.
    pub kind: u32,
    /// The rows of the source as they were when the copy was submitted, if that is plain memory of the host's.
    pub staged: Option<Rc<[u8]>>,
    pub line: Option<Line>,
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub to: End,
    /// It has so many `bytes`.
    pub value: u32,
    pub bytes: u32,
    pub extent: Extent,
}

impl Runtime<'_, '_> {
    fn original(&self, address: u64) -> u64 {
        self.context.registered.original(address)
    }

    /// Whether it is memory of the host's that is neither pinned nor registered.
    pub(super) fn is_pageable(&self, end: End) -> bool {
        end.address((0, 0)).is_some_and(|start| {
            !self.is_on_device(start) && self.context.registered.start(start).is_none()
        })
    }

    /// Whether the host can read it for itself.
    pub(super) fn is_visible(&self, end: End) -> bool {
        end.address((0, 0)).map(|start| self.original(start)).is_some_and(|start| {
            !self.is_on_device(start)
                || self.context.memory.kind(start).is_some_and(|it| it.is_visible())
        })
    }

    /// Where a row starts, if it is in the device's plain memory.
    fn on_device(&self, end: End, row: (u64, u64)) -> Option<Pointer> {
        self.device.as_ref()?.pointer(self.original(end.address(row)?))
    }

    /// Makes sure, before anything is written, that every row is within bounds.
    pub(super) fn check(&mut self, end: End, extent: Extent, is_device: bool) -> Called {
        let [width, rows, planes] = extent.0;
        require(width <= 4 * self.lasting.config.device_bytes() as u64)?;
        match end {
            End::Linear { strides: [pitch, _], .. } if width > pitch => Err(Code::INVALID_PITCH),
            End::Linear { start, .. } if self.is_on_device(self.original(start)) => {
                let last = end.address((rows - 1, planes - 1)).unwrap_or(start);
                let span = (last - start).saturating_add(width);
                let fits = self.context.memory.holding(start, span).is_some();
                if !fits && self.lasting.sanitizes {
                    let (line, at) = (self.calling_line(), self.device()?.pointer(start));
                    let message = |place| {
                        format!(
                            "the host reaches {span} bytes, outside an allocation, from {place}"
                        )
                    };
                    self.blame_host(Mistake::OutOfBounds, line, message, at);
                }
                require(fits)
            }
            End::Linear { start, .. } => {
                require(start != 0 && !(is_device && self.is_pageable(end)))
            }
            End::Array { layout, from: [x, y, z], .. } => {
                let [texels, height, depth] = layout.size.map(u64::from);
                let touched =
                    x.saturating_add(width).div_ceil(texels * u64::from(layout.texel_bytes()));
                let fits = y.saturating_add(rows.max(touched)) <= height
                    && z.saturating_add(planes) <= depth;
                require(fits && (rows == 1 && planes == 1 || touched == 1))
            }
        }
    }

    fn blame_host(
        &mut self,
        mistake: Mistake,
        line: Option<Line>,
        message: impl FnOnce(String) -> String,
        at: Option<Pointer>,
    ) {
        if let Some((sanitizer, at)) =
            self.device.as_deref_mut().and_then(|it| it.sanitizer_mut()).zip(at)
        {
            sanitizer.add(mistake, line, message(sanitizer.describe(at)));
        }
    }

    fn read_row(&mut self, end: End, row: (u64, u64), bytes: u64) -> Called<Vec<u8>> {
        let pieces = match (self.on_device(end, row), end.address(row)) {
            (Some(start), _) => vec![(start, bytes as usize)],
            (None, Some(start)) => {
                return Ok(self.host.read(self.original(start), bytes as usize)?.0);
            }
            (None, None) => end.pieces(row, bytes).collect(),
        };
        let device = &*self.device()?;
        let pieces = pieces.into_iter().map(|(start, bytes)| device.read(start, bytes));
        Ok(pieces.collect::<Result<Vec<_>, _>>().map_err(|_| Code::INVALID_VALUE)?.concat())
    }

    fn write_row(&mut self, end: End, row: (u64, u64), mut bytes: &[u8]) -> Called {
        let pieces = match (self.on_device(end, row), end.address(row)) {
            (Some(start), _) => vec![(start, bytes.len())],
            (None, Some(start)) => return self.host.write(self.original(start), bytes),
            (None, None) => end.pieces(row, bytes.len() as u64).collect(),
        };
        let device = self.device()?;
        pieces.into_iter().try_for_each(|(start, length)| {
            let piece = bytes.split_off(..length).unwrap_or_default();
            require(device.write(start, piece).is_ok())
        })
    }

    /// Reads the rows of plain memory of the host's.
    pub(super) fn stage(&mut self, from: End, extent: Extent) -> Called<Rc<[u8]>> {
        let rows = extent.rows().map(|row| self.read_row(from, row, extent.0[0]));
        Ok(rows.collect::<Called<Vec<_>>>()?.concat().into())
    }

    /// A transfer takes the time that the device's memory would.
    fn spend(&mut self, extent: Extent) {
        let config = &self.lasting.config;
        self.lasting.time.cycles += config.memory_latency as f64;
        self.lasting.time.cycles += extent.bytes() as f64 / config.memory_bytes_per_cycle();
    }

    pub(super) fn perform_copy(&mut self, copy: &Copy) -> Called {
        self.device()?;
        self.spend(copy.extent);
        let Some(staged) = &copy.staged else {
            return self.move_rows(copy.to, copy.from, copy.extent, &copy.line);
        };
        let mut rows = copy.extent.rows().zip(staged.chunks(copy.extent.0[0] as usize));
        rows.try_for_each(|(row, bytes)| self.write_row(copy.to, row, bytes))
    }

    /// `line` is where the program asked for it.
    pub(super) fn move_rows(
        &mut self,
        to: End,
        from: End,
        extent: Extent,
        line: &Option<Line>,
    ) -> Called {
        let (width, stays) = (extent.0[0], !self.is_visible(to));
        for row in extent.rows() {
            let (target, source) = (self.on_device(to, row), self.on_device(from, row));
            let sanitizer = self.device()?.sanitizer().filter(|_| !stays);
            let unwritten = sanitizer.and_then(|it| it.find_unwritten(source?, width as usize));
            let message = |place| format!("the host reads uninitialised memory, at {place}");
            self.blame_host(Mistake::Uninitialised, line.clone(), message, unwritten);
            match (target, source) {
                (Some(to), Some(from)) if stays => {
                    require(self.device()?.copy(to, from, width as usize).is_ok())?
                }
                _ => self.read_row(from, row, width).and_then(|it| self.write_row(to, row, &it))?,
            }
        }
        Ok(())
    }

    pub(super) fn perform_fill(&mut self, Fill { to, value, bytes, extent }: Fill) -> Called {
        self.device()?;
        self.spend(extent);
        let row =
            value.to_le_bytes()[..bytes as usize].repeat((extent.0[0] / u64::from(bytes)) as usize);
        extent.rows().try_for_each(|place| self.write_row(to, place, &row))
    }
}

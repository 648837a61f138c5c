//! `cudaMemcpy` and `cudaMemset` in all their forms, and when each waits for the GPU.

use std::rc::Rc;

use super::calls::the_device;
use super::copy::{Copy, End, Extent, Fill};
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// `cudaMemcpyDefault`.
pub const INFERRED: u64 = 4;

impl Runtime<'_, '_> {
    /// Checks a copy. `kind` is its `cudaMemcpyKind`, and `needed` says which of the target and the source can only
    /// be on the device, being symbols. So can arrays.
    pub(super) fn copy(
        &mut self,
        [to, from]: [End; 2],
        extent: Extent,
        kind: u64,
        needed: [bool; 2],
    ) -> Called<Work> {
        let [to_device, from_device] = [(to, needed[0]), (from, needed[1])]
            .map(|(end, is_symbol)| u32::from(is_symbol || matches!(end, End::Array { .. })));
        let kind = kind as u32;
        if kind > INFERRED as u32
            || kind < INFERRED as u32 && (to_device | from_device << 1) & !kind != 0
        {
            return Err(Code::INVALID_DIRECTION);
        } else if extent.bytes() == 0 {
            return Ok(Work::Nothing);
        }
        self.check(to, extent, kind & 1 != 0)?;
        self.check(from, extent, kind & 2 != 0)?;
        Ok(Work::Copy(Rc::new(Copy {
            to,
            from,
            extent,
            kind,
            staged: None,
            line: self.calling_line(),
        })))
    }

    /// Checks a fill with a value of so many `bytes`. The extent's width counts such values.
    pub(super) fn fill(
        &mut self,
        to: End,
        (value, bytes): (u64, u32),
        Extent([width, rows, planes]): Extent,
    ) -> Called<Work> {
        let extent = Extent([width.saturating_mul(bytes.into()), rows, planes]);
        require(matches!(bytes, 1 | 2 | 4))?;
        if extent.bytes() == 0 {
            return Ok(Work::Nothing);
        }
        self.check(to, extent, true)
            .map_err(|code| if code == Code::LATER { code } else { Code::INVALID_VALUE })?;
        require(to.address((0, 0)).is_some_and(|start| start.is_multiple_of(bytes.into())))?;
        Ok(Work::Fill(Fill { to, value: value as u32, bytes, extent }))
    }

    /// Submits a copy or a fill to a `stream`. With none it is a call that waits wherever the host could tell.
    pub(super) fn carry_out(&mut self, mut work: Work, stream: Option<u64>) -> Called {
        let (handle, resolved) = (stream.unwrap_or(0), self.resolve(stream.unwrap_or(0))?);
        let is_captured = stream.is_some() && self.is_capturing(resolved);
        let waits = match &work {
            _ if is_captured => self.hire_courier().map(|()| false)?,
            Work::Copy(copy) if stream.is_none() => {
                self.is_visible(copy.to) || self.is_visible(copy.from)
            }
            Work::Copy(copy) => self.is_pageable(copy.to),
            Work::Fill(fill) => stream.is_none() && self.is_visible(fill.to),
            _ => false,
        };
        match &mut work {
            Work::Copy(copy) if waits => {
                self.wait_for_stream(handle).and_then(|()| self.perform_copy(copy))
            }
            Work::Fill(fill) if waits => {
                self.wait_for_stream(handle).and_then(|()| self.perform_fill(*fill))
            }
            Work::Copy(copy) if self.is_pageable(copy.from) && !is_captured => {
                self.open(handle)?;
                Rc::make_mut(copy).staged = Some(self.stage(copy.from, copy.extent)?);
                self.enqueue(handle, work)
            }
            _ => self.enqueue(handle, work),
        }
    }

    /// A `cudaMemcpy3DParms`. Beside an array, the width counts its texels.
    pub(super) fn copy_3d(&mut self, parameters: &Struct) -> Called<Work> {
        let mut texel = 1;
        let [from, to] = [0, 64].map(|offset| {
            let [array, x, y, z, start, pitch, _, rows] = parameters.longs(offset);
            require((array == 0) != (start == 0))?;
            if array == 0 {
                return Ok(End::within(start, [pitch, rows], [x, y, z]));
            }
            texel = self.array(array)?.layout.texel_bytes().into();
            self.in_array(array, [x.saturating_mul(texel), y, z])
        });
        let [width, height, depth] = parameters.longs(128);
        let width = width.saturating_mul(texel);
        for end in [0, 64].into_iter().filter(|&end| parameters.long(end) == 0) {
            let [x, pitch, rows] = [8, 40, 56].map(|field| parameters.long(end + field));
            if depth > 1 && height > rows {
                return Err(Code::INVALID_PITCH);
            }
            require(x == 0 || height.max(depth) <= 1 || x.saturating_add(width) <= pitch)?;
        }
        self.copy(
            [to?, from?],
            Extent([width, height, depth]),
            parameters.int(152).into(),
            [false; 2],
        )
    }

    /// A `cudaMemcpy3DPeerParms`, which has a device after each end.
    fn copy_3d_between_peers(&mut self, parameters: u64) -> Called<Work> {
        let peers = self.host.read(parameters, 168)?;
        the_device((peers.int(64) | peers.int(136)).into())?;
        let plain =
            [&peers.0[..64], &peers.0[72..136], &peers.0[144..], &INFERRED.to_le_bytes()].concat();
        self.copy_3d(&Struct(plain))
    }

    /// The work of a call, by its name without `Async`.
    pub(super) fn transfer_work(&mut self, name: &str, arguments: &[u64]) -> Called<Work> {
        let [a, b, c, d, e, f, g, h, i] =
            std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        let (flat, rows, line) = (End::flat, End::rows, Extent::line);
        let plane = |bytes, rows| Extent([bytes, rows, 1]);
        let (to, from, extent, kind) = match name {
            "Memset" => return self.fill(flat(a), (b, 1), line(c)),
            "Memset2D" => return self.fill(rows(a, b), (c, 1), plane(d, e)),
            "Memset3D" => return self.fill(End::planes(a, b, h), (c, 1), Extent([d, e, g])),
            "Memcpy3D" => return self.copy_3d(&self.host.read(a, 160)?),
            "Memcpy3DPeer" => return self.copy_3d_between_peers(a),
            "Memcpy" => (flat(a), flat(b), line(c), d),
            "MemcpyPeer" => the_device(b | d).map(|()| (flat(a), flat(c), line(e), INFERRED))?,
            "MemcpyToSymbol" => (self.within_symbol(a, d, c)?, flat(b), line(c), e),
            "MemcpyFromSymbol" => (flat(a), self.within_symbol(b, d, c)?, line(c), e),
            "Memcpy2D" => (rows(a, b), rows(c, d), plane(e, f), g),
            "MemcpyToArray" => (self.in_array(a, [b, c, 0])?, flat(d), line(e), f),
            "MemcpyFromArray" => (flat(a), self.in_array(b, [c, d, 0])?, line(e), f),
            "MemcpyArrayToArray" => {
                (self.in_array(a, [b, c, 0])?, self.in_array(d, [e, f, 0])?, line(g), h)
            }
            "Memcpy2DToArray" => (self.in_array(a, [b, c, 0])?, rows(d, e), plane(f, g), h),
            "Memcpy2DFromArray" => (rows(a, b), self.in_array(c, [d, e, 0])?, plane(f, g), h),
            "Memcpy2DArrayToArray" => {
                (self.in_array(a, [b, c, 0])?, self.in_array(d, [e, f, 0])?, plane(g, h), i)
            }
            _ => return Err(Code::NO_SUCH_CALL),
        };
        self.copy(
            [to, from],
            extent,
            kind,
            ["ToSymbol", "FromSymbol"].map(|end| name.ends_with(end)),
        )
    }

    /// An `Async` form has the same arguments, and then a stream.
    pub(super) fn transfer(&mut self, name: &str, arguments: Arguments) -> Called {
        let plain = name.trim_end_matches("Async");
        let stream = match plain {
            "Memcpy3D" | "Memcpy3DPeer" => 1,
            "Memset" => 3,
            "Memcpy" => 4,
            "MemcpyToArray" | "MemcpyFromArray" => 6,
            "Memcpy2D" => 7,
            "Memcpy2DToArray" | "Memcpy2DFromArray" => 8,
            _ => 5,
        };
        let work = self.transfer_work(plain, &arguments)?;
        self.carry_out(work, (plain != name).then_some(arguments[stream]))
    }
}

//! Advice about managed memory. That never moves, so the advice is only checked, and kept for a whole allocation.

use super::streams::LEGACY;
use super::{Called, Code, Runtime, require};
use crate::host::{Arguments, Struct};

/// The numbers that stand for the host, and for no device.
const HOST: i32 = -1;
const NOWHERE: i32 = -2;

#[derive(Clone, Copy, Default)]
pub struct Advice {
    is_read_mostly: bool,
    preferred: Option<i32>,
    prefetched_to: Option<i32>,
    /// By the device, and by the host.
    is_accessed: [bool; 2],
}

/// The device's number for a `cudaMemLocation`, which has its type in the lower half and its number in the upper.
pub fn location(place: u64) -> Called<i32> {
    match (place as u32, place >> 32) {
        (1, 0) => Ok(0),
        (2..=4, _) => Ok(HOST),
        (1, _) => Err(Code::INVALID_DEVICE),
        _ => Err(Code::INVALID_VALUE),
    }
}

/// The `cudaMemLocation` for what the older calls give as a device's number.
fn location_of(device: u64) -> u64 {
    if device as i32 == HOST { 2 } else { device << 32 | 1 }
}

impl Runtime<'_, '_> {
    fn advice(&mut self, address: u64, bytes: u64) -> Called<&mut Advice> {
        let memory = &mut self.context.memory;
        let managed = memory.holding(address, bytes).filter(|it| it.kind.is_managed() && bytes > 0);
        let start = managed.ok_or(Code::INVALID_VALUE)?.start.bits();
        Ok(&mut memory.allocations.get_mut(&start).expect("it was found there").advice)
    }

    /// By a `cudaMemoryAdvise`.
    fn advise(&mut self, address: u64, bytes: u64, what: u32, place: u64) -> Called {
        let advice = self.advice(address, bytes)?;
        // Those about reading, and the one that forgets a place, ignore the device's number.
        let place = if matches!(what, 1 | 2 | 4) {
            location(u64::from(place as u32))
        } else {
            location(place)
        };
        match (what, place.map_err(|_| Code::INVALID_VALUE)?) {
            (1 | 2, _) => advice.is_read_mostly = what == 1,
            (3 | 4, place) => advice.preferred = (what == 3).then_some(place),
            (5 | 6, place) => advice.is_accessed[usize::from(place == HOST)] = what == 5,
            _ => return Err(Code::INVALID_VALUE),
        }
        Ok(())
    }

    /// By a `cudaMemRangeAttribute`.
    fn range_attribute(
        &mut self,
        [out, room]: [u64; 2],
        attribute: u32,
        [address, bytes]: [u64; 2],
    ) -> Called {
        let Advice { is_read_mostly, preferred, prefetched_to, is_accessed } =
            *self.advice(address, bytes)?;
        let kind = |place: Option<i32>| place.map_or(0, |place| if place == HOST { 2 } else { 1 });
        let values = match attribute {
            1 => vec![is_read_mostly.into()],
            2 | 6 => vec![preferred.unwrap_or(NOWHERE)],
            3 => [0, HOST].into_iter().zip(is_accessed).filter(|it| it.1).map(|it| it.0).collect(),
            4 | 8 => vec![prefetched_to.unwrap_or(NOWHERE)],
            5 => vec![kind(preferred)],
            7 => vec![kind(prefetched_to)],
            _ => return Err(Code::INVALID_VALUE),
        };
        require(
            room == 4 || attribute == 3 && room.is_multiple_of(4) && (4..1 << 20).contains(&room),
        )?;
        let values = values.into_iter().chain(std::iter::repeat(NOWHERE)).take(room as usize / 4);
        let values = Vec::from_iter(values.map(|value| value as u32));
        self.host.write(out, &Struct::zeros(room as usize).with_ints(0, &values).0)
    }

    pub(super) fn attach(&mut self, stream: u64, address: u64, bytes: u64, flags: u32) -> Called {
        const ONE_STREAM: u32 = 4;
        let stream = self.resolve(stream)?;
        require(matches!(flags, 1 | 2) || flags == ONE_STREAM && stream != LEGACY)?;
        self.advice(address, bytes.max(1)).map(drop)
    }

    pub(super) fn hint_call(
        &mut self,
        name: &str,
        revision: u32,
        [a, b, c, d, e, f, ..]: Arguments,
    ) -> Called {
        let has_location = revision > 1 || self.caller.version == 13;
        match name {
            "MemAdvise" => {
                self.advise(a, b, c as u32, if has_location { d } else { location_of(d) })
            }
            "MemPrefetchAsync" => {
                let (place, flags, stream) =
                    if has_location { (c, d as u32, e) } else { (location_of(c), 0, d) };
                self.resolve(stream).and_then(|_| require(flags == 0))?;
                let advice = self.advice(a, b)?;
                location(place).map(|place| advice.prefetched_to = Some(place))
            }
            "MemRangeGetAttribute" => self.range_attribute([a, b], c as u32, [d, e]),
            "MemRangeGetAttributes" => {
                let (outs, rooms) = (self.host.read_longs(a, d)?, self.host.read_longs(b, d)?);
                (c..).step_by(4).zip(outs.into_iter().zip(rooms)).try_for_each(
                    |(attribute, out)| {
                        self.range_attribute(
                            out.into(),
                            self.host.read(attribute, 4)?.int(0),
                            [e, f],
                        )
                    },
                )
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}

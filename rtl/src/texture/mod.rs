//! The texture unit.
//!
//! ```text
//! position ─► footprint ─► tap ─► cache ─► gather ─► filter
//! ```
//!
//! It takes one thread's sample at a time, and reads a texel, or *tap*, a cycle: one for a point
//! sample, and up to four for a filtered one. Samples leave in order, ten cycles later if they hit.
//! It stalls for its cache, and while an answer is refused. Every bit is as an H100 gives it.

mod cache;
mod coordinates;
mod filter;
mod taps;

use heddle_isa::field::Coordinates;
use heddle_isa::texture::handle;

pub use self::cache::IDS;
use crate::cache::Fill;
use crate::cache::l1::Response;
use crate::cache::read_only::LineRead;
use crate::common::*;

/// The most channels, and the most taps.
const FOUR: usize = 4;

#[derive(Clone, Bundle)]
pub struct Request {
    /// Its [`Coordinates`].
    pub kind: Bits,
    pub coordinates: [Bits; 2],
    pub handle: Bits,
    /// Returned with the channels, which are repeated all through a sector.
    pub tag: Bits,
}

/// What is needed to make channels of a sample's texels.
#[derive(Clone, Copy, Bundle)]
struct Texels {
    /// The logarithm of their number.
    channels: Bits,
    narrow: Bit,
    signed: Bit,
    as_float: Bit,
    /// Otherwise only the first tap counts.
    filtered: Bit,
}

impl Texels {
    fn of(Request { kind, handle: bits, .. }: &Request) -> Self {
        let channels = bits.slice(handle::CHANNELS);
        let [narrow, signed, as_float, linear] =
            [handle::NARROW, handle::SIGNED, handle::AS_FLOAT, handle::LINEAR].map(|n| bits.bit(n));
        Self {
            channels: channels.top().select(number(2, 2), channels),
            narrow,
            signed,
            as_float,
            filtered: linear & encodes(*kind, Coordinates::Float) & narrow.implies(as_float),
        }
    }

    /// The logarithm of the bytes in one.
    fn size(self) -> Bits {
        self.channels.extend(3) + number(3, 2).gate(!self.narrow)
    }
}

pub struct TextureUnit {
    pub response: Stream<Response>,
    pub read: Stream<LineRead>,
    pub events: Events,
    /// No line is on its way. A sample that is, still has its warp waiting for it.
    pub idle: Bit,
}

/// `invalidate` may come only while it is idle.
pub fn texture_unit(
    parent: &Module,
    config: &Config,
    request: Stream<Request>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> TextureUnit {
    let m = &parent.child("texture_unit", "texture_unit");
    let request = m.input_stream("request", request).stage(m, "sample");
    let (fill, invalidate) = (m.input("fill", fill), m.input("invalidate", invalidate));

    let positions = request.map(|it| (coordinates::positions(&it), it)).stage(m, "position");
    let footprints = positions.map(|(at, it)| (coordinates::footprint(&it, at), it));
    let taps = taps::walk(m, footprints.stage(m, "footprint"));
    let cache = cache::texture_cache(m, config, taps, fill, invalidate);
    let channels = filter::filter(m, taps::gather(m, cache.texels));

    let answer =
        |(data, tag): (Bits, Bits)| Response { data: data.repeat(config.banks / FOUR), tag };
    TextureUnit {
        response: m.output_stream("response", channels.map(answer)),
        read: m.output_stream("read", cache.read),
        events: m.output("event", cache.events),
        idle: m.output("idle", cache.idle),
    }
}

//! The texture unit.
//!
//! ```text
//! position ─► footprint ─► tap ─► cache ─► collect ─► filter
//! ```
//!
//! It takes one thread's sample at a time, and reads one texel a cycle. Each such read is a *tap*. A point sample
//! has one tap, and a filtered one has up to four. For example, a filtered sample at (2.75, 0.5) lies a quarter
//! of the way from the centre of texel (2, 0) to that of texel (3, 0). It has two taps, weighted 3/4 and 1/4.
//! A sample between two slices of a volume goes through the filter once for each, and the two sums are then joined.
//!
//! Samples leave in order, eleven cycles later if they hit. The unit stalls for its cache, and while an answer is
//! refused. Every bit is as an H100 gives it.

mod cache;
mod coordinates;
mod filter;
mod request;
mod result;
mod taps;

pub use self::cache::IDS;
pub use self::request::TextureRequest;
use crate::cache::Fill;
use crate::cache::l1::Response;
use crate::cache::read_only::LineRead;
use crate::common::*;

/// The most channels, and the most taps in a slice.
const FOUR: usize = 4;

/// A sample, with its position in texels along each axis.
#[derive(Clone, Bundle)]
struct Positioned {
    at: [Bits; 3],
    request: TextureRequest,
}

/// A sample, with the texels around it along each axis.
#[derive(Clone, Bundle)]
struct TexelFootprint {
    spans: [coordinates::Span; 3],
    request: TextureRequest,
}

pub struct TextureUnit {
    pub response: Stream<Response>,
    pub read: Stream<LineRead>,
    pub events: Events,
    /// No line is being fetched. Samples need not be counted, since a warp cannot exit before its own return.
    pub idle: Bit,
}

/// Samples a texture for one thread at a time: finds up to eight texels, reads them through its own cache, and
/// blends them. Samples leave in order.
#[hardware]
pub fn texture_unit(
    parent: &Module,
    config: &Config,
    request: Stream<TextureRequest>,
    fill: Valid<Fill>,
    invalidate: Bit,
) -> TextureUnit {
    let m = &parent.child("texture_unit", "texture_unit");
    let request = m.input_stream("request", request).stage(m, "sample");
    let fill = m.input("fill", fill);
    /// Forget every line. It may be high only while the unit is idle.
    let invalidate = m.input("invalidate", invalidate);

    let positions = request
        .map(|request| Positioned { at: coordinates::positions(&request), request })
        .stage(m, "position");
    let footprints = positions.map(|Positioned { at, request }| TexelFootprint {
        spans: coordinates::footprint(&request, at),
        request,
    });
    let taps = taps::walk(m, footprints.stage(m, "footprint"));
    let cache = cache::texture_cache(m, config, taps, fill, invalidate);
    let channels = filter::filter(m, taps::collect(m, cache.texels));

    let answer =
        |(data, tag): (Bits, Bits)| Response { data: data.repeat(config.banks / FOUR), tag };
    TextureUnit {
        response: m.output_stream("response", channels.map(answer)),
        read: m.output_stream("read", cache.read),
        events: m.output("event", cache.events),
        idle: m.output("idle", cache.idle),
    }
}

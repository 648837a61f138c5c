//! What a program can learn of the device, all of it from the `Config`; and its limits.

use heddle_isa::texture::{ALIGNMENT, Geometry, TILE_ROW_BYTES};
use heddle_isa::{Config, Unit, WARP_SIZE, abi};
use heddle_runtime::Shape;

use super::attributes::DEFAULT_SHARED_BYTES;
use super::{Called, Runtime, require};
use crate::host::Struct;

pub const NAME: &str = "Heddle";
pub const UUID: &[u8; 16] = b"Heddle, open GPU";
pub const MAX_BLOCK_DEPTH: u32 = 64;
/// One more than the last `cudaDeviceAttr` of CUDA 13.0.
const ATTRIBUTES: u32 = 148;
/// The M2070's memory has a channel of 64 bits behind each slice of the L2.
const CHANNEL_BITS: usize = 64;

pub fn max_block_threads(config: &Config) -> u32 {
    abi::MAX_BLOCK_THREADS.min(config.warps * WARP_SIZE) as u32
}

/// A `cudaDeviceAttr`, where `cudaDeviceProp` has it in CUDA 12 and in 13, and its value.
///
/// A number or an offset of 0 means none. Fields of 8 bytes are written as 4, over zeros. From 976 on lie the fields
/// that CUDA 13 has dropped, which [the toolkit](crate::toolkit) puts back.
type Property = (u32, [usize; 2], usize);

/// The largest textures and surfaces.
fn image_sizes(config: &Config) -> impl Iterator<Item = Property> {
    let [row, flat, deep] = [Geometry::Row, Geometry::Flat, Geometry::Deep].map(Geometry::longest);
    let layers = [deep[0], deep[2]];
    // The first attribute of each run of sizes, and its offset in CUDA 12.
    let textures: [(u32, usize, &[u32]); 8] = [
        (21, 408, &flat[..1]),
        (22, 420, &flat[..2]),
        (24, 456, &deep),
        (27, 492, &deep),
        (42, 484, &layers),
        (45, 448, &flat[..2]), // to gather
        (69, 416, &row[..1]),  // in plain memory
        (70, 436, &[flat[0], flat[1], i32::MAX as u32]),
    ];
    let surfaces: [(u32, usize, &[u32]); 5] = [
        (55, 512, &flat[..1]),
        (56, 516, &flat[..2]),
        (58, 524, &deep),
        (61, 536, &layers),
        (63, 544, &deep),
    ];
    let has_unit = config.lacks(Unit::Texture).is_none();
    let runs = textures.into_iter().filter(|_| has_unit).chain(surfaces);
    let each = runs.flat_map(|(first, offset, sizes)| {
        (first..).zip((offset..).step_by(4)).zip(sizes).map(|((number, offset), &size)| {
            let later = match offset {
                416 => 984,
                ..416 => offset - 12,
                _ => offset - 16,
            };
            (number, [offset, later], size as usize)
        })
    });
    Vec::from_iter(each).into_iter()
}

fn table(config: &Config, memory_bytes: u64) -> Vec<Property> {
    let threads = max_block_threads(config) as usize;
    let [grid_x, grid_y, grid_z] = Shape::MAX_GRID.map(|size| size as usize);
    let (kilohertz, bus) = (config.clock_mhz * 1000, CHANNEL_BITS * config.l2_slices);
    // Programs take the bandwidth to be two transfers of the bus for each tick of this clock.
    let memory_clock = config.memory_bytes_per_cycle() * kilohertz as f64 / (bus / 4) as f64;
    let mut table = vec![
        (0, [288, 288], memory_bytes as usize),
        (1, [320, 320], threads),
        (2, [324, 324], threads),
        (3, [328, 328], threads),
        (4, [332, 332], MAX_BLOCK_DEPTH as usize),
        (5, [336, 336], grid_x),
        (6, [340, 340], grid_y),
        (7, [344, 344], grid_z),
        (8, [296, 296], config.shared_bytes.min(DEFAULT_SHARED_BYTES as usize)), // a block's
        (9, [352, 352], abi::BANK_BYTES),
        (10, [308, 308], WARP_SIZE),
        (11, [312, 312], i32::MAX as usize), // the widest pitch
        (12, [304, 304], config.registers),  // a block's
        (13, [348, 976], kilohertz),
        (14, [368, 368], ALIGNMENT as usize),
        (16, [388, 384], config.sms),
        (19, [400, 392], 1),                  // it can map the host's memory
        (30, [568, 552], ALIGNMENT as usize), // of a surface
        (32, [580, 564], config.ecc.into()),
        (36, [608, 980], memory_clock as usize),
        (37, [612, 592], bus),
        (38, [616, 596], config.l2_bytes),
        (39, [624, 604], config.warps * WARP_SIZE),
        (41, [604, 588], 1), // addresses are unified
        (51, [376, 376], TILE_ROW_BYTES),
        (75, [360, 360], config.capability() as usize / 10),
        (76, [364, 364], config.capability() as usize % 10),
        (79, [632, 612], (config.l1_bytes > 0).into()), // for global memory
        (80, [636, 616], (config.l1_bytes > 0).into()), // for local memory
        (81, [640, 624], config.shared_bytes),          // an SM's
        (82, [648, 632], config.registers),
        (83, [652, 636], 1), // it has managed memory
        (
            87,
            [0, 0],
            (config.partitions * config.lanes).checked_div(config.fp64_lanes).unwrap_or(0),
        ),
        (89, [676, 656], 1), // which the host may use during a launch
        (95, [688, 668], config.lacks(Unit::Atomic).is_none().into()), // it has cooperative launches
        (97, [696, 672], config.shared_bytes),                         // a block's, on request
        (99, [728, 704], 1), // it can register the host's memory
        (106, [712, 688], config.blocks),
        (115, [744, 720], 1), // it has memory pools
    ];
    table.extend(image_sizes(config));
    table
}

impl Runtime<'_, '_> {
    fn table(&self) -> impl Iterator<Item = Property> + use<> {
        table(&self.lasting.config, self.lasting.total_bytes).into_iter()
    }

    pub(super) fn properties(&mut self, out: u64) -> Called {
        let column = usize::from(self.caller.version == 13);
        let mut properties = Struct::zeros([1032, 1008][column]);
        properties.set(0, NAME.as_bytes());
        properties.set(256, UUID);
        for (_, offsets, value) in self.table().filter(|(_, offsets, _)| offsets[column] != 0) {
            properties.set(offsets[column], &(value as u32).to_le_bytes());
        }
        self.host.write(out, &properties.0)
    }

    /// Those that the table lacks are features that Heddle lacks.
    pub(super) fn attribute(&mut self, out: u64, attribute: u32) -> Called {
        require((1..ATTRIBUTES).contains(&attribute))?;
        let value = self.table().find(|&(number, ..)| number == attribute).map_or(0, |it| it.2);
        self.host.write_int(out, value as u32)
    }
}

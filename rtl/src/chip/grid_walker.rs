//! The grid walker: offers every block of the grid in turn, with x varying fastest.
//!
//! A grid of 2 by 2 gives (0, 0), (1, 0), (0, 1) and (1, 1). The first block is offered in the cycle after
//! `starting`, and then one in each cycle. It stalls while a block is refused.

use crate::common::*;

/// Counts through the blocks of a grid, like an odometer whose digits are x, y and z.
#[hardware]
pub fn grid_walker(parent: &Module, grid: BlockIndex, starting: Bit) -> Stream<BlockIndex> {
    let m = &parent.child("grid_walker", "grid_walker");
    /// The size of the grid, in blocks.
    let grid = m.input("grid", grid);
    /// A launch begins.
    let starting = m.input("starting", starting);

    /// Some blocks have not been taken yet.
    let walking = m.register("walking", 1, 0);
    /// The block that is on offer.
    let next = m.register_of("next", BlockIndex::shape());
    let (blocks, _) = m.stream("block", walking.value(), next.value());

    let mut carry = blocks.fires();
    let BlockIndex { x, y, z } = next.value();
    let [x, y, z] = [(x, grid.x), (y, grid.y), (z, grid.z)].map(|(at, size)| {
        let wraps = carry.select((at + 1).eq(size), low());
        let moved = carry.select(at + 1, at).gate(!wraps);
        carry = wraps;
        moved
    });
    // The last block wraps every coordinate, which leaves the walker ready for the next grid.
    next.load(BlockIndex { x, y, z });
    walking.load_when(carry, low());
    walking.load_when(starting, grid.x.any() & grid.y.any() & grid.z.any());
    m.output_stream("block", blocks)
}

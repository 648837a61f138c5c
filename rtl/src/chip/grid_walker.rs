//! Offers every block of the grid in turn, one a cycle, x varying fastest. It waits while a block
//! is refused.

use crate::common::*;

pub fn grid_walker(parent: &Module, grid: BlockIndex, starting: Bit) -> Stream<BlockIndex> {
    let m = &parent.child("grid_walker", "grid_walker");
    let grid = m.input("grid", grid);
    let starting = m.input("starting", starting);

    let walking = m.register("walking", 1, 0);
    let next = m.register_of("next", BlockIndex::shape());
    let (blocks, _) = m.stream("block", walking.value(), next.value());

    let mut carry = high();
    let BlockIndex { x, y, z } = next.value();
    let [x, y, z] = [(x, grid.x), (y, grid.y), (z, grid.z)].map(|(at, size)| {
        let wraps = carry & (at + 1).eq(size);
        let moved = carry.select(at + 1, at).gate(!wraps);
        carry = wraps;
        moved
    });
    // The last block wraps every coordinate, which leaves the walker ready for the next grid.
    next.load_when(blocks.fires(), BlockIndex { x, y, z });
    walking.load_when(blocks.fires(), !carry);
    walking.load_when(starting, grid.x.any() & grid.y.any() & grid.z.any());
    m.output_stream("block", blocks)
}

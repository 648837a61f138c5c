//! What the compiler may assume about a launch, so that it can leave out checks of pointers.

use heddle_isa::Parameter;
use heddle_isa::abi::launch;

/// The limits by which small numbers are told apart. They are few, so that a program whose sizes
/// change from launch to launch is seldom compiled again.
const LIMITS: [u32; 5] = [1 << 8, 1 << 12, 1 << 16, 1 << 20, 1 << 24];

/// Which of a launch's parameters are pointers to device memory, and about how large its grid and
/// its whole numbers are. Code that is compiled with these serves every launch that has the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    pub(super) memory_bytes: u32,
    /// Where in the launch bank there are pointers that lie within device memory.
    pointers: Vec<u32>,
    /// Where there are small words, and the most that each is.
    words: Vec<(u32, u32)>,
}

impl Bounds {
    /// `values` are the bytes of the kernel's `parameters`. Device memory is at most `memory_bytes`
    /// long, and the upper half of a pointer to it is `pointer_high`.
    pub fn new(
        grid: [u32; 3],
        parameters: &[Parameter],
        values: &[u8],
        pointer_high: u32,
        memory_bytes: u32,
    ) -> Self {
        let limit = |word: u32| LIMITS.into_iter().find(|&limit| word <= limit);
        let sizes = (u32::from(launch::GRID_SIZE)..).step_by(4).zip(grid);
        let mut words: Vec<_> = sizes.filter_map(|(at, size)| Some((at, limit(size)?))).collect();
        let mut pointers = Vec::new();

        let word =
            |at: u32| values.get(at as usize..)?.first_chunk().copied().map(u32::from_le_bytes);
        let place = |at: u32| u32::from(launch::PARAMETERS) + at;
        for &Parameter { offset, size, float } in parameters {
            // A struct may hold pointers too.
            let pairs = (offset.next_multiple_of(8)..(offset + size).saturating_sub(7)).step_by(8);
            let is_pointer = |&at: &u32| {
                word(at + 4) == Some(pointer_high)
                    && word(at).is_some_and(|low| low <= memory_bytes)
            };
            pointers.extend(pairs.filter(is_pointer).map(place));

            let is_narrow = size == 4 || size == 8 && word(offset + 4) == Some(0);
            if let Some(most) = word(offset).and_then(limit).filter(|_| is_narrow && !float) {
                words.push((place(offset), most));
                words.extend((size == 8).then_some((place(offset + 4), 0)));
            }
        }
        Self { memory_bytes, pointers, words }
    }

    pub(super) fn is_pointer(&self, offset: u32) -> bool {
        self.pointers.contains(&offset)
    }

    /// The most that a word of the launch bank is, if it is small.
    pub(super) fn most(&self, offset: u32) -> Option<u32> {
        self.words.iter().find(|&&(at, _)| at == offset).map(|&(_, most)| most)
    }
}

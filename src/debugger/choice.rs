//! Blocks and threads as the user names them: `block 2 thread (3, 1, 0)`, or `warp 1 lane 5`.

use std::fmt;

use heddle_isa::WARP_SIZE;
use heddle_runtime::Shape;

use super::thread::Thread;

const KEYS: [&str; 4] = ["block", "thread", "warp", "lane"];

/// For each of [`KEYS`], the numbers that were given: none, one that counts through all, or coordinates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice([Vec<u32>; 4]);

impl Choice {
    pub fn is_key(word: &str) -> bool {
        KEYS.contains(&word)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut choice, mut key) = (Self::default(), None);
        let usage = || {
            format!(
                "`{text}` names no thread; write `block 2 thread 5`, `thread (3, 1)` or `warp 1 lane 7`"
            )
        };
        for word in text.split([' ', '\t', ',', '(', ')']).filter(|word| !word.is_empty()) {
            match (KEYS.iter().position(|key| *key == word), key, word.parse()) {
                (Some(found), None, _) => key = Some(found),
                (Some(found), Some(last), _) if !choice.0[last].is_empty() => key = Some(found),
                (None, Some(key), Ok(number)) if choice.0[key].len() < [3, 3, 1, 1][key] => {
                    choice.0[key].push(number)
                }
                _ => return Err(usage()),
            }
        }
        if key.is_some_and(|key| choice.0[key].is_empty()) { Err(usage()) } else { Ok(choice) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    pub fn admits(&self, thread: Thread, shape: &Shape) -> bool {
        self.applied_to(thread, shape) == Some(thread)
    }

    /// The thread that is `from` but for what was chosen, if the launch has one.
    pub fn applied_to(&self, from: Thread, shape: &Shape) -> Option<Thread> {
        let [block, thread, warp, lane] = &self.0;
        let block = if block.is_empty() { from.block } else { coordinates(block, shape.grid)? };
        let [width, height, _] = shape.block;
        let number = match thread.is_empty() {
            true => from.number,
            false => {
                coordinates(thread, shape.block).map(|[x, y, z]| (z * height + y) * width + x)?
            }
        };
        let size = WARP_SIZE as u32;
        let lane = lane.first().copied().unwrap_or(number % size);
        let number =
            warp.first().unwrap_or(&(number / size)).checked_mul(size)?.checked_add(lane)?;
        (lane < size && number < shape.block_threads()).then_some(Thread { block, number })
    }
}

fn coordinates(numbers: &[u32], sizes @ [width, height, _]: [u32; 3]) -> Option<[u32; 3]> {
    let place = match *numbers {
        [number] => [number % width, number / width % height, number / width / height],
        _ => [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(0)),
    };
    place.iter().zip(sizes).all(|(&at, size)| at < size).then_some(place)
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (key, numbers) in KEYS.iter().zip(&self.0).filter(|(_, numbers)| !numbers.is_empty()) {
            write!(f, " {key} {}", Vec::from_iter(numbers.iter().map(u32::to_string)).join(","))?;
        }
        Ok(())
    }
}

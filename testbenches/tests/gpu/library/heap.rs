//! The heap gives out pieces that never overlap, wastes little, and is whole again once all are freed.

use std::collections::BTreeMap;

use heddle_isa::Config;
use heddle_isa::control::FaultKind;
use heddle_runtime::{Device, End, Error, LoadedModule, Report, Shape};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{load, load_released};
use crate::support::{golden, lockstep};

const MIB: u64 = 1 << 20;
/// In the place of a size, it asks for nothing.
const NOTHING: u64 = u64::MAX;
/// The largest piece of a heap is smaller by its own header and by the heap's last.
const OVERHEAD: u64 = 32;

struct Heap {
    device: Device,
    module: LoadedModule,
    bytes: u64,
    /// The size of each piece that is taken, by its pointer.
    pieces: BTreeMap<u64, u64>,
}

impl Heap {
    fn new(mut device: Device, bytes: u64) -> Self {
        device.set_output_and_heap_bytes([0, bytes as u32]).unwrap();
        Self { module: load(&mut device), device, bytes, pieces: BTreeMap::new() }
    }

    /// In blocks of up to 64, each thread frees a pointer and asks for a size. Gives what each got.
    fn try_exchange(&mut self, requests: &[[u64; 2]]) -> Result<(Vec<u64>, Report), Error> {
        let threads = requests.len().min(64);
        let blocks = requests.len().div_ceil(threads);
        let padded = requests.iter().chain([&[0, NOTHING]; 64]).take(blocks * threads);
        let bytes: Vec<u8> = padded.flatten().flat_map(|word| word.to_le_bytes()).collect();
        let buffer = self.device.allocate(bytes.len())?;
        self.device.write(buffer, &bytes)?;
        let shape = Shape::linear(blocks as u32, threads as u32);
        let report = self.device.launch(&self.module, "exchange", shape, &[buffer.into()])?;
        let words = self.device.read(buffer, 16 * requests.len())?.as_chunks().0;
        Ok((words.iter().step_by(2).copied().map(u64::from_le_bytes).collect(), report))
    }

    /// The same, and checks the pieces. Gives how many threads got one.
    fn exchange(&mut self, requests: &[[u64; 2]]) -> usize {
        let (pointers, _) = self.try_exchange(requests).unwrap_or_else(|error| panic!("{error}"));
        requests.iter().for_each(|[freed, _]| _ = self.pieces.remove(freed));
        let kept = self.pieces.len();
        for (pointer, &[_, size]) in pointers.into_iter().zip(requests).filter(|it| it.0 != 0) {
            assert!(pointer % 16 == 0 && self.pieces.insert(pointer, size).is_none());
            // Were a list or a header in the piece, this would break it.
            let start = self.device.pointer(pointer).unwrap();
            self.device.write(start, &vec![0xa5; size as usize]).unwrap();
        }
        for ((start, size), next) in self.pieces.iter().zip(self.pieces.keys().skip(1)) {
            assert!(start + size <= *next, "{size} bytes at {start:#x} run into {next:#x}");
        }
        self.pieces.len() - kept
    }

    fn take(&mut self, threads: usize, size: u64) -> usize {
        self.exchange(&vec![[0, size]; threads])
    }

    fn free_all_and_take_the_whole(&mut self) {
        let all: Vec<_> = self.pieces.keys().map(|&pointer| [pointer, NOTHING]).collect();
        self.exchange(&all);
        assert_eq!(self.take(1, self.bytes - OVERHEAD), 1, "the free pieces were not all joined");
        self.exchange(&[[*self.pieces.keys().next().unwrap(), NOTHING]]);
    }

    /// In each round most threads free a piece, in the heap's order or in none, and take another.
    fn churn(&mut self, seed: u64, threads: usize, rounds: usize) {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for _ in 0..rounds {
            let mut old: Vec<u64> = self.pieces.keys().copied().collect();
            old.retain(|_| random.random_bool(0.8));
            if random.random() {
                old.shuffle(&mut random);
            }
            old.resize(threads, 0);
            let mut size = || match random.random_range(0..14) {
                0 => NOTHING,
                order => random.random_range(0..1 << order),
            };
            let requests: Vec<_> = old.into_iter().map(|pointer| [pointer, size()]).collect();
            assert!(self.exchange(&requests) > 0);
        }
        self.free_all_and_take_the_whole();
    }
}

fn with_sms(mut config: Config, sms: usize) -> Config {
    config.sms = sms;
    config
}

#[test]
fn seven_mebibytes_fit_in_eight_and_small_pieces_cost_a_header_each() {
    let mut heap = Heap::new(golden(&Config::fermi()), 8 * MIB);
    assert_eq!(heap.take(32, MIB), 7);
    heap.free_all_and_take_the_whole();
    assert_eq!(heap.take(2, 5 * MIB), 1);
    for size in [8 * MIB, 1 << 32, (1 << 32) + 16, NOTHING - 1] {
        assert_eq!(heap.take(32, size), 0);
    }

    let mut heap = Heap::new(golden(&Config::fermi()), 64 << 10);
    assert_eq!(heap.take(1100, 48), (64 << 10) / 64 - 1);
    heap.free_all_and_take_the_whole();
}

#[test]
fn a_hole_is_found_behind_smaller_ones_of_its_list() {
    let mut heap = Heap::new(golden(&Config::fermi()), 1024);
    let sizes = [224, 0, 128, 0, 144, 0];
    assert_eq!(heap.exchange(&sizes.map(|size| [0, size])), 6);
    assert_eq!(heap.take(1, 1024 - OVERHEAD - sizes.iter().map(|size| size + 16).sum::<u64>()), 1);
    for pointer in Vec::from_iter(heap.pieces.keys().copied().step_by(2).take(3)) {
        heap.exchange(&[[pointer, NOTHING]]);
    }
    assert_eq!(heap.take(2, 224), 1);
}

#[test]
fn random_sizes_from_many_sms_never_overlap_in_a_roomy_heap_or_a_full_one() {
    for (seed, bytes) in [(1, 4 * MIB), (2, 128 << 10)] {
        Heap::new(golden(&with_sms(Config::tiny(), 3)), bytes).churn(seed, 400, 6);
    }
}

#[test]
fn two_sms_share_the_heap_in_lockstep() {
    let mut config = with_sms(Config::tiny(), 2);
    config.memory_latency = 20;
    Heap::new(lockstep(&config, Some(1)), 64 << 10).churn(3, 100, 2);
}

#[test]
fn a_warp_s_threads_share_the_work_of_a_call() {
    let mut heap = Heap::new(golden(&Config::fermi()), 8 * MIB);
    let (pointers, taking) = heap.try_exchange(&[[0, 100]; 4096]).unwrap();
    let requests: Vec<_> = pointers.into_iter().map(|pointer| [pointer, NOTHING]).collect();
    let (_, freeing) = heap.try_exchange(&requests).unwrap();
    for report in [taking, freeing] {
        let each = report.outcome.counters.time() / 4096;
        assert!(each < 60, "{each} warp instructions for each thread");
    }
}

#[test]
fn a_second_free_traps_and_the_heap_starts_afresh() {
    let mut heap = Heap::new(golden(&Config::fermi()), MIB);
    for at_once in [false, true] {
        heap.take(3, 100);
        let request = [*heap.pieces.keys().nth(1).unwrap(), NOTHING];
        if !at_once {
            heap.exchange(&[request]);
        }
        let again = heap.try_exchange(&vec![request; 1 + usize::from(at_once)]);
        let Err(Error::Stopped(report)) = again else { panic!("{again:?}") };
        assert!(matches!(report.outcome.end, End::Fault(fault) if fault.kind == FaultKind::Trap));
        heap.pieces.clear();
    }
    assert_eq!(heap.take(1, MIB - OVERHEAD), 1);
}

#[test]
fn a_released_image_still_has_its_heap() {
    let mut heap = Heap::new(golden(&Config::fermi()), MIB);
    heap.module = load_released(&mut heap.device);
    assert_eq!(heap.take(70, 100), 70);
    let again: Vec<_> = heap.pieces.keys().map(|&pointer| [pointer, 100]).collect();
    assert_eq!(heap.exchange(&again), 70);
}

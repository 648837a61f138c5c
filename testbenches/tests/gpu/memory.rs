//! Allocating, freeing and typed buffers.

use heddle_isa::Config;
use heddle_runtime::Buffer;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::golden;

#[test]
fn buffers_start_as_zeros_and_keep_their_values_while_others_come_and_go() {
    let (mut device, mut random) = (golden(&Config::tiny()), ChaCha8Rng::seed_from_u64(1));
    let mut live: Vec<(Buffer<u16>, Vec<u16>)> = Vec::new();
    let mut highest = 0;
    for _ in 0..2000 {
        if live.len() > random.random_range(0..40) {
            let (buffer, values) = live.swap_remove(random.random_range(0..live.len()));
            assert_eq!(device.download(&buffer).unwrap(), values);
            device.free(buffer).unwrap();
        } else {
            let values = vec![random.random(); random.random_range(0..1000)];
            let buffer = device.zeros(values.len()).unwrap();
            assert_eq!(device.download(&buffer).unwrap(), vec![0; values.len()]);
            device.overwrite(&buffer, &values).unwrap();
            highest = highest.max(buffer.pointer().address());
            live.push((buffer, values));
        }
    }
    assert!(highest < 0x4_0000, "freed memory was not used again: {highest:#x}");
}

#[test]
fn device_memory_has_the_size_that_its_key_says() {
    let mut device = golden(&Config::from_toml("memory_bytes = 0x200000").unwrap());
    assert_eq!(device.free_and_total_bytes().1, 2 << 20);
    assert!(device.allocate(1 << 20).is_ok());
    assert!(device.allocate(1 << 20).unwrap_err().message.contains("the limit of 2 MiB"));
}

#[test]
fn a_wrong_length_a_second_free_and_too_much_are_refused() {
    let mut device = golden(&Config::tiny());
    let buffer = device.upload(&[1.0f32, 2.0]).unwrap();
    let pointer = buffer.pointer();
    assert!(device.overwrite(&buffer, &[1.0]).unwrap_err().message.contains("2 values, not 1"));
    device.free(buffer).unwrap();
    assert!(device.free(pointer).is_err() && device.read(pointer, 1).is_err());
    assert!(device.zeros::<u64>(usize::MAX).unwrap_err().message.contains("out of device memory"));
}

//! `malloc`, `free`, `printf` and `assert` in kernels.

mod heap;
mod output;

use heddle_runtime::{Device, LoadedModule, Module};

fn load(device: &mut Device) -> LoadedModule {
    device.load(&Module::from_ptx("kernels.ptx", include_str!("kernels.ptx")).unwrap()).unwrap()
}

fn load_released(device: &mut Device) -> LoadedModule {
    let program = heddle_isa::Program::from_image(include_bytes!("released.hbin")).unwrap();
    device.load(&Module::from_program("released.hbin", program)).unwrap()
}

//! Compiles with chosen options, and runs on the golden model.

use heddle_compiler::Options;
use heddle_isa::{Config, Program};
use heddle_runtime::{Argument, Device, Module, Shape};
use heddle_verif::Golden;

pub const HEADER: &str = ".version 8.0\n.target sm_75\n.address_size 64\n";

pub fn golden() -> Device {
    let mut config = Config::default();
    config.tensor_lanes = 2;
    Device::new(Box::new(Golden::new(&config)))
}

pub fn options(max_registers: u32, optimise: bool, predicate: bool) -> Options {
    let mut options = Options::default();
    (options.max_registers, options.optimise, options.predicate) =
        (max_registers, optimise, predicate);
    options
}

/// Every kernel of a file, each checked to be legal within its budget.
pub fn compile(ptx: &str, options: &Options) -> Program {
    let module = heddle_compiler::Module::parse(ptx).unwrap_or_else(|error| panic!("{error}"));
    let compile = |name| {
        let kernel = module.compile(name, options).unwrap_or_else(|error| panic!("{error}"));
        assert!(kernel.registers <= options.max_registers, "{name} is over its budget");
        assert!(
            kernel.code.iter().all(|word| word.is_legal(kernel.registers)),
            "{name} is illegal"
        );
        kernel
    };
    Program { kernels: module.kernel_names().map(compile).collect(), data: module.data().clone() }
}

/// Runs `main` in one block. Its first argument points to `memory`, which is updated.
pub fn run(
    program: Program,
    threads: u32,
    memory: &mut [u8],
    others: &[Argument],
) -> Result<(), String> {
    let mut device = golden();
    device.set_max_cycles(10_000_000);
    let module = device.load(&Module::from_program("test.ptx", program)).unwrap();
    let pointer = device.allocate(memory.len()).unwrap();
    device.write(pointer, memory).unwrap();
    let shape = Shape { grid: [1; 3], block: [threads, 1, 1], shared_bytes: 0 };
    let arguments = [&[pointer.into()], others].concat();
    device.launch(&module, "main", shape, &arguments).map_err(|error| error.to_string())?;
    memory.copy_from_slice(device.read(pointer, memory.len()).unwrap());
    Ok(())
}

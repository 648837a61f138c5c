//! A random kernel with its launch: its text, how it is run, and how it is saved as a job.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use heddle_compiler::{Bounds, MIN_REGISTERS, Options};
use heddle_isa::{Config, Parameter, Program, WARP_SIZE};
use heddle_runtime::{
    Argument, Array, DEVICE_MEMORY_BYTES, Device, ElementType, Error, InputError, Module, Report,
    Shape,
};

use super::calls::{self, Routine};
use super::dice::Dice;
use super::generator::Generator;
use super::memory::{AREA, INPUT, MAILBOX, ROW};
use super::tree;

const KERNEL: &str = "random";
/// The name of a case's PTX, in messages and on disk.
pub const PTX_FILE: &str = "kernel.ptx";
const BLOCKS: [[u32; 3]; 10] = [
    [32, 1, 1],
    [32, 1, 1],
    [19, 1, 1],
    [4, 2, 4],
    [3, 5, 2],
    [1, 7, 3],
    [64, 1, 1],
    [16, 3, 1],
    [45, 1, 1],
    [5, 3, 5],
];

/// A random PTX kernel, with its launch and its input.
#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    shape: Shape,
    input: Vec<u8>,
    number: i64,
    /// The module's variables: each one's name and declaration.
    variables: Vec<(&'static str, String)>,
    /// The functions, and then the kernel.
    routines: Vec<Routine>,
    shuffled: bool,
}

impl Case {
    /// The case of a seed. It is the same on every machine that has FP64 and room for three warps;
    /// a smaller one gets a smaller block.
    pub fn new(seed: u64, config: &Config) -> Self {
        let mut dice = Dice::new(seed);
        let shared = |threads| threads * (AREA + MAILBOX);
        let fits = |threads| config.occupancy(threads, MIN_REGISTERS, shared(threads)).blocks > 0;
        let block = Some(dice.pick(&BLOCKS)).filter(|block| fits(block.iter().product()));
        let block = block.unwrap_or([WARP_SIZE as u32 / 2, 1, 1]);
        let threads: u32 = block.iter().product();
        let grid = dice.pick(&[[1, 1, 1], [1, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2]]);

        let input = (0..INPUT / 4).flat_map(|_| dice.word().to_le_bytes()).collect();
        let number = i64::from(dice.word()) << 32 | i64::from(dice.word());
        let mut table = |space: &str, name: &'static str| {
            let words: Vec<String> = (0..AREA / 4).map(|_| format!("{:#x}", dice.word())).collect();
            let (count, words) = (words.len(), words.join(", "));
            (name, format!(".{space} .align 16 .b32 {name}[{count}] = {{{words}}};"))
        };
        let variables = vec![
            table("global", "table"),
            table("const", "constants"),
            ("areas", format!(".shared .align 16 .b8 areas[{}];", threads * AREA)),
            ("mailboxes", ".extern .shared .align 16 .b8 mailboxes[];".to_owned()),
        ];

        let mut generator = Generator::new(dice, threads, config.fp64_lanes > 0);
        let kernel = generator.kernel();
        let mut routines = generator.functions;
        routines.push(kernel);
        Self {
            seed,
            shape: Shape { grid, block, shared_bytes: threads * MAILBOX },
            input,
            number,
            variables,
            routines,
            shuffled: true,
        }
    }

    /// The seed that it came from.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub(super) fn shape(&self) -> Shape {
        self.shape
    }

    /// What the compiler may know of its launch.
    pub(super) fn bounds(&self) -> Bounds {
        const HIGH: u32 = 1 << 30;
        let parameters = [0, 8, 16].map(|offset| Parameter { offset, size: 8, float: false });
        let pointer = i64::from(HIGH) << 32;
        let values = [pointer, pointer, self.number].map(i64::to_le_bytes);
        let memory_bytes = DEVICE_MEMORY_BYTES as u32;
        Bounds::new(self.shape.grid, &parameters, values.as_flattened(), HIGH, memory_bytes)
    }

    /// Its PTX, which has one kernel.
    pub fn ptx(&self) -> String {
        let (kernel, functions) = self.routines.split_last().expect("there is a kernel");
        let mut names = HashSet::new();
        let mut bodies = vec![kernel.text(self.shuffled, &mut names)];
        let parameters = ".param .u64 input, .param .u64 output, .param .u64 number";
        bodies.push(format!(".visible .entry {KERNEL}({parameters})"));
        for (number, function) in functions.iter().enumerate().rev() {
            if names.contains(&calls::name(number)) {
                let mut own = HashSet::new();
                bodies.extend([function.text(self.shuffled, &mut own), calls::signature(number)]);
                names.extend(own);
            }
        }

        let mut lines = vec![
            format!("// Random kernel {}", self.seed),
            ".version 7.8\n.target sm_80\n.address_size 64\n".to_owned(),
        ];
        let variables = self.variables.iter().filter(|(name, _)| names.contains(*name));
        lines.extend(variables.map(|(_, declaration)| declaration.clone()));
        lines.extend(bodies.into_iter().rev());
        lines.join("\n") + "\n"
    }

    /// Its input buffer.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    fn output_bytes(&self) -> usize {
        (self.shape.grid.iter().chain(&self.shape.block).product::<u32>() * ROW) as usize
    }

    /// Removes every statement without which `interesting` still holds.
    pub fn shrink(&mut self, mut interesting: impl FnMut(&Self) -> bool) {
        loop {
            let in_order = Self { shuffled: false, ..self.clone() };
            self.shuffled = self.shuffled && !interesting(&in_order);
            let mut changed = false;
            for routine in (0..self.routines.len()).rev() {
                let mut body = self.routines[routine].body.clone();
                changed |= tree::shrink(&mut body, &mut |body| {
                    self.routines[routine].body = body.to_vec();
                    interesting(self)
                });
                self.routines[routine].body = body;
            }
            if !changed {
                break;
            }
        }
    }

    /// Its machine code, from its parsed PTX.
    pub(super) fn compile(module: &Module, options: &Options) -> Result<Program, InputError> {
        let kernel = module.compile(KERNEL, options)?;
        Ok(Program { kernels: vec![(*kernel).clone()], data: module.data().clone() })
    }

    /// Runs its kernel from `module`, after freeing everything on the device. Gives the launch and
    /// the output buffer.
    pub fn run(&self, device: &mut Device, module: &Module) -> Result<(Report, Vec<u8>), Error> {
        device.free_all();
        let module = device.load(module)?;
        let input = device.allocate(self.input.len())?;
        device.write(input, &self.input)?;
        let output = device.allocate(self.output_bytes())?;
        let arguments = [input.into(), output.into(), Argument::from(self.number)];
        let report = device.launch(&module, KERNEL, self.shape, &arguments)?;
        Ok((report, device.read(output, self.output_bytes())?.to_vec()))
    }

    /// Its job file, with no expected output.
    pub fn job(&self) -> String {
        self.job_for(PTX_FILE, false)
    }

    pub(super) fn job_for(&self, module: &str, expects: bool) -> String {
        let Shape { grid, block, shared_bytes } = self.shape;
        let (count, number) = (self.output_bytes() / 4, self.number);
        let expect = if expects { ", expect = \"output.expect.npy\"" } else { "" };
        format!(
            "module = \"{module}\"\n\n\
             [buffers]\n\
             input = {{ file = \"input.npy\" }}\n\
             output = {{ type = \"u32\", count = {count}{expect} }}\n\n\
             [[launch]]\n\
             kernel = \"{KERNEL}\"\n\
             grid = {grid:?}\n\
             block = {block:?}\n\
             shared = {shared_bytes}\n\
             args = [\"input\", \"output\", {number}]\n"
        )
    }

    /// Writes it to a folder as a job, with the output that is expected if there is one. Gives the
    /// job file's path.
    pub fn save(&self, folder: &Path, expected: Option<&[u8]>) -> Result<PathBuf, InputError> {
        std::fs::create_dir_all(folder).map_err(|error| InputError::in_file(folder, error))?;
        for (name, bytes) in [("input.npy", Some(self.input())), ("output.expect.npy", expected)] {
            let Some(bytes) = bytes else { continue };
            let words = Array::new(ElementType::U32, &[bytes.len() as u64 / 4], bytes.to_vec());
            let ragged = || InputError::new("the expected output is not a whole number of words");
            words.ok_or_else(ragged)?.write(&folder.join(name))?;
        }
        write(folder.join(PTX_FILE), &self.ptx())?;
        write(folder.join("job.toml"), &self.job_for(PTX_FILE, expected.is_some()))
    }
}

pub fn write(path: PathBuf, text: &str) -> Result<PathBuf, InputError> {
    std::fs::write(&path, text).map_err(|error| InputError::in_file(&path, error))?;
    Ok(path)
}

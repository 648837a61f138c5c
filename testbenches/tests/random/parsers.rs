//! Damaged copies of real files are used or refused, never with a panic or a hang. A file that is
//! accepted is taken further: compiled, written out again, and run on the golden model.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use heddle_compiler::{MIN_REGISTERS, Options};
use heddle_isa::{Config, Program, assemble, disassemble};
use heddle_runtime::{Argument, Array, Device, Job, Module, Shape, read_text};
use heddle_tiers::sized_test;
use heddle_verif::Golden;
use heddle_verif::ptx::Case;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::damage;

/// A file takes milliseconds. This only has to tell that from never, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
/// Larger files add time, and no new kind of input.
const LARGEST: u64 = 24 << 10;
/// An image has its checksum here, and the bytes that it covers after it.
const CHECKSUM: Range<usize> = 12..16;

/// Writes a damaged file into a folder, and gives its path.
type Damage<'a> = &'a dyn Fn(&mut ChaCha8Rng, &Path) -> PathBuf;
/// Uses a file, and tells whether it was accepted.
type Use = fn(&mut ChaCha8Rng, &Path) -> bool;

/// `HEDDLE_SEEDS=A..B` runs a longer campaign.
fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("HEDDLE_SEEDS") else {
        return 0..count;
    };
    let ends = range.split_once("..").and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    let (start, end) = ends.expect("HEDDLE_SEEDS is a range, such as 0..100000");
    start..end
}

/// Gives how many files were accepted, or the first that was fatal. That one is left on disk.
fn campaign(
    name: &str,
    seeds: Range<u64>,
    patience: Duration,
    damage: Damage,
    apply: Use,
) -> Result<usize, String> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("damaged").join(name);
    fs::create_dir_all(&folder).unwrap();
    let mut accepted = 0;
    for seed in seeds {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let path = damage(&mut random, &folder);
        let ((sender, receiver), file) = (mpsc::channel(), path.clone());
        std::thread::spawn(move || sender.send(apply(&mut random, &file)));
        accepted += usize::from(receiver.recv_timeout(patience).map_err(|error| {
            let fate = if error == RecvTimeoutError::Timeout { "hangs" } else { "panics" };
            format!("seed {seed} {fate}: {}", path.display())
        })?);
    }
    Ok(accepted)
}

fn survives(name: &str, count: u64, damage: Damage, apply: Use) {
    let tried = seeds(count).count();
    let accepted = campaign(name, seeds(count), PATIENCE, damage, apply);
    let accepted = accepted.unwrap_or_else(|failure| panic!("{failure}"));
    println!("{name}: {accepted} of {tried} damaged files were accepted");
    assert!((tried / 20..tried).contains(&accepted), "the damage should be fatal only at times");
}

/// The repository's small files with this extension, in some of its folders.
fn files(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut found: Vec<PathBuf> = folders.iter().map(|folder| root.join(folder)).collect();
    while let Some(index) = found.iter().position(|path| path.is_dir()) {
        let entries = fs::read_dir(found.swap_remove(index)).unwrap();
        found.extend(entries.map(|entry| entry.unwrap().path()));
    }
    found.retain(|path| path.extension().is_some_and(|each| each == extension));
    found.retain(|path| path.metadata().unwrap().len() <= LARGEST);
    found.sort();
    found
}

const JOBS: &[&str] = &["examples", "testbenches/silicon"];

fn texts(folders: &[&str], extension: &str) -> Vec<String> {
    files(folders, extension).iter().map(|path| read_text(path).unwrap()).collect()
}

/// What compilers wrote, and some random kernels for the instructions that they did not use.
fn ptx() -> Vec<String> {
    let random = (0..20).map(|seed| Case::new(seed, &Config::default()).ptx());
    texts(JOBS, "ptx").into_iter().chain(random).collect()
}

/// The module's first kernels that compile.
fn program(module: &Module, options: &Options) -> Program {
    let compile = |name| module.compile(name, options).ok().map(|kernel| (*kernel).clone());
    let kernels = module.kernel_names().into_iter().take(3).filter_map(compile).collect();
    Program { kernels, data: module.data().clone() }
}

fn programs() -> Vec<Program> {
    let modules = ptx().into_iter().filter_map(|text| Module::from_ptx("", &text).ok());
    let programs = modules.map(|module| program(&module, &Options::default()));
    programs.filter(|program| !program.kernels.is_empty()).collect()
}

fn write(path: PathBuf, bytes: &[u8]) -> PathBuf {
    fs::write(&path, bytes).unwrap();
    path
}

fn damaged_text(random: &mut ChaCha8Rng, corpus: &[String], path: PathBuf) -> PathBuf {
    let [text, donor] = [(); 2].map(|()| corpus.choose(random).unwrap());
    write(path, &damage::text(random, text, donor))
}

fn golden(config: &Config) -> Device {
    let mut device = Device::new(Box::new(Golden::new(config)));
    device.set_max_cycles(500);
    device
}

/// Launches each kernel, with a pointer for every parameter that could be one. Any end will do.
fn launch(program: Program, config: &Config) {
    let mut device = golden(config);
    let buffer = device.allocate(1 << 14).unwrap();
    let Ok(module) = device.load(&Module::from_program("", program.clone())) else { return };
    for kernel in &program.kernels {
        let arguments = kernel.parameters.iter().map(|parameter| match parameter.size {
            8 if !parameter.float => Argument::from(buffer),
            size => Argument::Bytes((0..size).map(|at| if at == 0 { 40 } else { 0 }).collect()),
        });
        let arguments: Vec<Argument> = arguments.collect();
        if let Err(error) = device.launch(&module, &kernel.name, Shape::linear(2, 40), &arguments) {
            assert!(!error.to_string().is_empty());
        }
    }
}

fn use_module(random: &mut ChaCha8Rng, path: &Path) -> bool {
    let Ok(module) = Module::read(path) else { return false };
    let mut options = Options::default();
    (options.optimise, options.predicate) = (random.random_bool(0.8), random.random_bool(0.8));
    options.max_registers = *[MIN_REGISTERS, 16, options.max_registers].choose(random).unwrap();
    let program = program(&module, &options);
    let loaded = Program::from_image(&program.to_image()).expect("an image loads");
    assert!(loaded == program, "the image is of another program");
    let text = disassemble(&program);
    if path.extension().is_some_and(|extension| extension != "hbin") {
        let again = assemble(&text).expect("a disassembly assembles");
        let code = |it: &Program| it.kernels.iter().map(|it| it.code.clone()).collect::<Vec<_>>();
        assert!(code(&again) == code(&program), "the disassembly is of other code");
    }
    let accepted = !program.kernels.is_empty();
    launch(program, &Config::default());
    accepted
}

#[sized_test(in_1000_files = 1000, in_5000_files = 5000)]
fn damaged_ptx_is_compiled_or_refused(count: u64) {
    let corpus = ptx();
    let damage: Damage = &|random, folder| damaged_text(random, &corpus, folder.join("file.ptx"));
    survives("ptx", count, damage, use_module);
}

#[sized_test(in_1000_files = 1000, in_5000_files = 5000)]
fn damaged_assembly_is_assembled_or_refused(count: u64) {
    let mut corpus: Vec<String> = programs().iter().map(disassemble).collect();
    // Only assembly that was written by hand has names, definitions and expressions.
    let written = texts(JOBS, "hasm");
    corpus.extend(written.iter().cycle().take(corpus.len() / 2).cloned());
    let damage: Damage = &|random, folder| damaged_text(random, &corpus, folder.join("file.hasm"));
    survives("assembly", count, damage, use_module);
}

#[sized_test(in_1000_files = 1000, in_5000_files = 5000)]
fn damaged_images_are_loaded_or_refused(count: u64) {
    let corpus: Vec<Vec<u8>> = programs().iter().map(Program::to_image).collect();
    let damage: Damage = &|random, folder| {
        let image = corpus.choose(random).unwrap();
        let mut image = damage::bytes(random, image);
        // With its checksum mended, the damage reaches the checks behind it.
        if let Some(body) = image.get(CHECKSUM.end..) {
            let checksum = crc32fast::hash(body).to_le_bytes();
            image[CHECKSUM].copy_from_slice(&checksum);
        }
        write(folder.join("file.hbin"), &image)
    };
    survives("image", count, damage, use_module);
}

#[sized_test(in_500_files = 500, in_2500_files = 2500)]
fn damaged_jobs_are_run_or_refused(count: u64) {
    let (paths, corpus) = (files(JOBS, "toml"), texts(JOBS, "toml"));
    let damage: Damage = &|random, folder| {
        let index = random.random_range(0..paths.len());
        let home = folder.join(index.to_string());
        fs::create_dir_all(&home).unwrap();
        for entry in fs::read_dir(paths[index].parent().unwrap()).unwrap().map(Result::unwrap) {
            if corpus[index].contains(&*entry.file_name().to_string_lossy()) {
                fs::copy(entry.path(), home.join(entry.file_name())).unwrap();
            }
        }
        let donor = corpus.choose(random).unwrap();
        write(home.join("job.toml"), &damage::text(random, &corpus[index], donor))
    };
    survives("job", count, damage, |_, path| {
        let run = |job: Job| job.run(&mut golden(&Config::default()), &mut |_| {});
        Job::read(path).and_then(run).is_ok()
    });
}

#[sized_test(in_1000_files = 1000, in_5000_files = 5000)]
fn damaged_arrays_are_read_or_refused(count: u64) {
    let corpus: Vec<Vec<u8>> = files(JOBS, "npy").iter().map(|it| fs::read(it).unwrap()).collect();
    let damage: Damage = &|random, folder| {
        let array = corpus.choose(random).unwrap();
        // The magic and version, the length of the header, and then the header, which is text.
        let (start, rest) = array.split_at(8);
        let (header, data) = rest[2..].split_at(u16::from_le_bytes([rest[0], rest[1]]).into());
        let header = str::from_utf8(header).unwrap();
        let header = damage::text(random, header, "'descr': '>f8', 'fortran_order': True, '|b1'");
        let whole = [start, &(header.len() as u16).to_le_bytes(), &header, data].concat();
        let damaged = if random.random() { whole } else { damage::bytes(random, array) };
        write(folder.join("file.npy"), &damaged)
    };
    survives("array", count, damage, |_, path| {
        Array::read(path).is_ok_and(|array| array.elements().count() <= array.bytes().len())
    });
}

#[sized_test(in_1000_files = 1000, in_5000_files = 5000)]
fn damaged_configurations_are_used_or_refused(count: u64) {
    let mut corpus = texts(&["configs"], "toml");
    corpus.extend(Config::PRESETS.iter().map(|name| Config::preset(name).unwrap().to_toml()));
    corpus.push("base = \"tiny\"\nlanes = 8\nscheduler = \"two-level\"\n".to_owned());
    let damage: Damage = &|random, folder| damaged_text(random, &corpus, folder.join("file.toml"));
    survives("configuration", count, damage, |_, path| {
        let config = read_text(path).ok().and_then(|text| Config::from_toml(&text).ok());
        let Some(config) = config.filter(|config| config.check().is_ok()) else { return false };
        assert_eq!(Config::from_toml(&config.to_toml()).as_ref(), Ok(&config));
        launch(assemble(".kernel empty\nexit").unwrap(), &config);
        true
    });
}

#[test]
fn a_panic_and_a_hang_are_both_reported() {
    let damage: Damage = &|_, folder| folder.to_owned();
    let panics = campaign("harness", 3..9, PATIENCE, damage, |_, _| panic!("planted"));
    assert!(panics.unwrap_err().starts_with("seed 3 panics"));
    let hangs = campaign("harness", 3..9, Duration::from_millis(10), damage, |_, _| {
        loop {
            std::thread::park();
        }
    });
    assert!(hangs.unwrap_err().starts_with("seed 3 hangs"));
}

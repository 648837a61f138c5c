//! The jobs recorded on silicon give the same bytes however they are compiled.

use std::fs;
use std::path::{Path, PathBuf};

use heddle_compiler::{MIN_REGISTERS, Options};
use heddle_runtime::Job;

use crate::support::{compile, golden, options};

/// The fewest registers in which the compiler fits an `mma`.
const MMA_REGISTERS: u32 = 20;

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.collect()
}

/// Every file of every case that has this extension.
fn files(extension: &str) -> Vec<PathBuf> {
    let groups = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("silicon"));
    let cases = groups.iter().flat_map(|group| entries(group));
    let files = cases.flat_map(|case| entries(&case));
    files.filter(|file| file.extension().is_some_and(|each| each == extension)).collect()
}

/// Runs a copy of the job that names a kernel image in place of its PTX.
fn failure(path: &Path, options: &Options) -> Option<String> {
    let (case, scratch) = (path.parent().unwrap(), tempfile::tempdir().unwrap());
    for file in entries(case) {
        fs::copy(&file, scratch.path().join(file.file_name().unwrap())).unwrap();
    }
    let job = fs::read_to_string(path).unwrap();
    let module = job.lines().find_map(|line| line.strip_prefix("module = ")).unwrap();
    let ptx = fs::read_to_string(case.join(module.trim_matches('"'))).unwrap();
    let mut options = options.clone();
    if ptx.contains("mma.sync") {
        options.max_registers = options.max_registers.max(MMA_REGISTERS);
    }
    options.fmad = !job.lines().any(|line| line.starts_with("fmad = false"));
    fs::write(scratch.path().join("module.hbin"), compile(&ptx, &options).to_image()).unwrap();
    let copy = scratch.path().join("copy.toml");
    fs::write(&copy, job.replace(module, "\"module.hbin\"")).unwrap();

    let report = Job::read(&copy).unwrap().run(&mut golden(), &mut |_| {}).unwrap();
    assert!(report.comparisons().count() > 0, "{} expects nothing", path.display());
    let wrong = report.comparisons().find(|each| !each.passed()).map(ToString::to_string);
    let reason = report.failure.as_ref().map(ToString::to_string).or(wrong)?;
    Some(format!("{}: {reason}", path.display()))
}

/// Checks every job.
fn check(options: &Options) {
    let jobs = files("toml");
    assert!(jobs.len() >= 100, "only {} jobs were found", jobs.len());
    let failures: Vec<String> = jobs.iter().filter_map(|job| failure(job, options)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn optimised_code_matches_silicon() {
    check(&options(32, true, true));
}

#[test]
fn unoptimised_code_matches_silicon() {
    check(&options(32, false, false));
}

#[test]
fn code_in_sixteen_registers_matches_silicon() {
    check(&options(16, true, false));
}

#[test]
fn code_in_the_fewest_registers_matches_silicon() {
    check(&options(MIN_REGISTERS, true, true));
}

#[test]
fn every_recorded_kernel_compiles_or_is_told_what_it_needs() {
    for path in files("ptx") {
        let module = heddle_compiler::Module::parse(&fs::read_to_string(&path).unwrap());
        let module = module.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert!(module.kernel_names().count() > 0, "{} has no kernel", path.display());
        for name in module.kernel_names() {
            if let Err(error) = module.compile(name, &Options::default()) {
                assert!(error.message.contains("it needs"), "{}: {error}", path.display());
            }
        }
    }
}

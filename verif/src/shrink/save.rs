//! Writes a failing trial as a job, with its report and a waveform.

use std::fmt::Write;
use std::path::Path;

use heddle_hdl::{Design, Trace};
use heddle_isa::disassemble;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Array, Device, ElementType, InputError, Job, Shape};

use crate::Lockstep;
use crate::campaign::create_folder;
use crate::fuzz::{Failure, MAX_CYCLES, Trial};
use crate::generate::Buffer;

/// The cycles of the waveform before a failure, and after the start of a hang.
const WINDOW: u64 = 300;

/// Fills `folder` with `job.toml`, all that it names, `report.txt` and `failure.fst`. Gives the
/// report, which comes from running that very job on `design`.
pub fn save(
    folder: &Path,
    design: &Design,
    trial: &Trial,
    failure: &Failure,
) -> Result<String, InputError> {
    create_folder(folder)?;
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text)
            .map_err(|error| InputError::in_file(&path, format!("cannot write it: {error}")))
    };
    write("machine.toml", &trial.config.to_toml())?;
    write("kernel.hasm", &disassemble(&trial.case.program()))?;
    write("job.toml", &job(folder, trial)?)?;

    let (job, wave) = (folder.join("job.toml"), folder.join("failure.fst"));
    let cycles = failure.cycle().saturating_sub(WINDOW)..failure.cycle() + WINDOW;
    let mut trace = Trace::new(&wave);
    trace.cycles = cycles;
    let what = replay(&Job::read(&job)?, design, trial, trace)?.unwrap_or_else(|| {
        format!("{failure}\n  but the saved job passes, which is a bug in Heddle")
    });
    let report = format!(
        "{what}\ninstructions: {}\nwaveform: {}\njob, for `heddle run --lockstep`: {}",
        trial.case.kernel.code.len(),
        wave.display(),
        job.display(),
    );
    write("report.txt", &format!("{report}\n"))?;
    Ok(report)
}

/// Writes the buffers that are not all zeros, and gives the text of the job.
fn job(folder: &Path, Trial { case, stress, .. }: &Trial) -> Result<String, InputError> {
    let mut buffers = String::new();
    let names = Buffer::ALL.map(Buffer::name);
    for (name, bytes) in names.iter().zip(&case.buffers) {
        let count = bytes.len() as u64 / 4;
        let contents = if bytes.iter().all(|&byte| byte == 0) {
            format!("type = \"u32\", count = {count}")
        } else {
            let array = Array::new(ElementType::U32, &[count], bytes.clone());
            array.expect("a buffer is whole words").write(&folder.join(format!("{name}.npy")))?;
            format!("file = \"{name}.npy\"")
        };
        writeln!(buffers, "{name} = {{ {contents} }}").expect("a string takes any text");
    }
    let (kernel, Shape { grid, block, shared_bytes }) = (&case.kernel.name, case.shape);
    Ok(format!(
        "module = \"kernel.hasm\"\n\n\
         [simulation]\n\
         config = \"machine.toml\"\n\
         stress = {stress}\n\n\
         [buffers]\n\
         {buffers}\n\
         [[launch]]\n\
         kernel = \"{kernel}\"\n\
         grid = {grid:?}\n\
         block = {block:?}\n\
         shared = {shared_bytes}\n\
         args = {names:?}\n"
    ))
}

/// Runs the job on a new engine, as `heddle run --lockstep` does, and says what went wrong.
fn replay(
    job: &Job,
    design: &Design,
    trial: &Trial,
    trace: Trace,
) -> Result<Option<String>, InputError> {
    let refusal = |error: heddle_runtime::EngineError| InputError::new(error.to_string());
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(Lockstep::new(&trial.config)));
    (options.initial_state, options.dram.stress) = (job.stress(), job.stress());
    options.wave = Some(trace.into());
    let engine = RtlEngine::new(design, &trial.config, options).map_err(refusal)?;
    let mut device = Device::new(Box::new(engine));
    device.set_max_cycles(MAX_CYCLES);
    let report = job.run(&mut device, &mut |_| {})?;
    device.close().map_err(refusal)?;
    Ok(report.failure.map(|failure| failure.to_string()))
}

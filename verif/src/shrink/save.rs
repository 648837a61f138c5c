//! Writes a failing trial as a job, with its report and a waveform.

use std::fmt::Write;
use std::path::Path;

use heddle_hdl::Design;
use heddle_isa::disassemble;
use heddle_runtime::hardware::{RtlEngine, RtlOptions, Wave, WaveEvent, is_observable};
use heddle_runtime::{Array, Device, ElementType, InputError, Job, Shape};
use heddle_synth::Replacement;

use crate::Lockstep;
use crate::fuzz::{Failure, MAX_CYCLES, Trial};
use crate::generate::Buffer;
use crate::store::create_folder;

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
    save_replaced(folder, design, &[], trial, failure)
}

/// The same, with a report that tells how to run the job with the `replacements` in `design`.
pub(crate) fn save_replaced(
    folder: &Path,
    design: &Design,
    replacements: &[Replacement],
    trial: &Trial,
    failure: &Failure,
) -> Result<String, InputError> {
    create_folder(folder)?;
    let in_lockstep = is_observable(design, &trial.config);
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text)
            .map_err(|error| InputError::in_file(&path, format!("cannot write it: {error}")))
    };
    write("machine.toml", &trial.config.to_toml())?;
    write("kernel.hasm", &disassemble(&trial.case.program()))?;
    write("job.toml", &job(folder, trial, in_lockstep)?)?;

    let (job, wave) = (folder.join("job.toml"), folder.join("failure.fst"));
    let cycles = failure.cycle().saturating_sub(WINDOW)..failure.cycle() + WINDOW;
    let mut filmed = Wave::new(&wave);
    (filmed.trace.cycles, filmed.event) =
        (cycles, Some(WaveEvent { cycle: failure.cycle(), sm: 0 }));
    let what = match replay(&Job::read(&job)?, design, trial, filmed, in_lockstep)? {
        _ if !in_lockstep => failure.to_string(),
        Some(what) => what,
        None => format!("{failure}\n  but the saved job passes, which is a bug in Heddle"),
    };
    let again = match replacements {
        [] => format!("job, for `heddle run --lockstep`: {}", job.display()),
        _ => format!("to see it again: {}", command(&job, replacements, in_lockstep)),
    };
    let (instructions, wave) = (trial.case.kernel.code.len(), wave.display());
    let report = format!("{what}\ninstructions: {instructions}\nwaveform: {wave}\n{again}");
    write("report.txt", &format!("{report}\n"))?;
    Ok(report)
}

/// The command line that runs the job, for a POSIX shell.
fn command(job: &Path, replacements: &[Replacement], in_lockstep: bool) -> String {
    let quoted = |path: &Path| {
        let path = path.to_string_lossy();
        shlex::try_quote(&path).expect("the path of a file has no null in it").into_owned()
    };
    let option = |it: &Replacement| format!(" --replace {}={}", it.module, quoted(&it.path));
    let lockstep = if in_lockstep { " --lockstep" } else { "" };
    let options: String = replacements.iter().map(option).collect();
    format!("heddle run {}{lockstep}{options}", quoted(job))
}

/// Writes the buffers that are not all zeros, and gives the text of the job. One that is not for
/// lockstep expects what the golden model leaves in them.
fn job(folder: &Path, trial: &Trial, in_lockstep: bool) -> Result<String, InputError> {
    let Trial { case, stress, .. } = trial;
    let expected = (!in_lockstep).then(|| trial.on_the_model()).transpose();
    let expected = expected.map_err(|error| InputError::new(error.to_string()))?;
    let mut buffers = String::new();
    let names = Buffer::ALL.map(Buffer::name);
    for (index, (name, bytes)) in names.iter().zip(&case.buffers).enumerate() {
        let count = bytes.len() as u64 / 4;
        let write = |file: String, bytes: &[u8]| {
            let array = Array::new(ElementType::U32, &[count], bytes.to_vec());
            array.expect("a buffer is whole words").write(&folder.join(&file)).map(|()| file)
        };
        let mut contents = if bytes.iter().all(|&byte| byte == 0) {
            format!("type = \"u32\", count = {count}")
        } else {
            format!("file = \"{}\"", write(format!("{name}.npy"), bytes)?)
        };
        if let Some(expected) = &expected {
            let file = write(format!("{name}.expect.npy"), &expected.buffers[index])?;
            contents += &format!(", expect = \"{file}\"");
        }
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
    wave: Wave,
    in_lockstep: bool,
) -> Result<Option<String>, InputError> {
    let refusal = |error: heddle_runtime::EngineError| InputError::new(error.to_string());
    let mut options = RtlOptions::default();
    if in_lockstep {
        options.observers.push(Box::new(Lockstep::new(&trial.config)));
    }
    // Without lockstep, nothing else would end a hang.
    let max_cycles = if in_lockstep { MAX_CYCLES } else { wave.trace.cycles.end };
    (options.initial_state, options.dram.stress) = (job.stress(), job.stress());
    options.wave = Some(wave);
    let engine = RtlEngine::on(heddle_synth::simulate, design, &trial.config, options);
    let mut device = Device::new(Box::new(engine.map_err(refusal)?));
    device.set_max_cycles(max_cycles);
    let report = job.run(&mut device, &mut |_| {})?;
    device.close().map_err(refusal)?;
    Ok(report.failure.map(|failure| failure.to_string()))
}

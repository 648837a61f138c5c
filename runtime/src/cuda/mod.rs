//! CUDA source to PTX: by nvcc where there is one, and else by clang with a header of our own.

use std::path::{self, Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

use crate::tools::Tool;
use crate::{InputError, cleanup, read_text};

const HEADER: &str = include_str!("heddle_cuda.h");
/// What kernels include for that which the header already has.
const EMPTY_HEADERS: [&str; 4] =
    ["cuda.h", "cuda_runtime.h", "device_launch_parameters.h", "math.h"];

const CLANG_FLAGS: &str = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_75 --cuda-feature=+ptx64 \
     -nocudainc -nocudalib -ffreestanding -std=c++17 -S \
     -Wno-unknown-cuda-version -include heddle_cuda.h";

/// How many lines of a compiler's complaints an error shows.
const LINES_SHOWN: usize = 30;

/// The PTX of a `.cu` file, with its line numbers. `HEDDLE_CUDA` may name the compiler. Without
/// `fmad`, it fuses no multiplication with an addition.
pub fn compile_cuda(path: &Path, fmad: bool) -> Result<String, InputError> {
    CudaBuild { fmad, describes_variables: false }.compile(path)
}

/// How to compile a `.cu` file.
#[derive(Clone, Copy)]
pub(crate) struct CudaBuild {
    pub fmad: bool,
    /// Whether to leave it unoptimised, with DWARF for a debugger.
    pub describes_variables: bool,
}

impl CudaBuild {
    pub fn compile(self, path: &Path) -> Result<String, InputError> {
        let source = read_text(path)?;
        let failed = |message: String| InputError::in_file(path, message);
        let found = match env::var("HEDDLE_CUDA").unwrap_or_default().as_str() {
            "" => compiler(&[Tool::Nvcc, Tool::Clang]),
            "nvcc" => compiler(&[Tool::Nvcc]),
            "clang" => compiler(&[Tool::Clang]),
            other => Err(format!("HEDDLE_CUDA is `{other}`, not `nvcc` or `clang`")),
        };
        let (name, program) = found.map_err(failed)?;
        match run(name, program, path, &source, self) {
            Ok(Ok(ptx)) => Ok(ptx),
            Ok(Err(complaints)) => {
                let complaints: Vec<_> = complaints.lines().take(LINES_SHOWN).collect();
                Err(failed(format!("{name} cannot compile it:\n{}", complaints.join("\n"))))
            }
            Err(error) => Err(failed(format!("cannot run {name}: {error}"))),
        }
    }
}

/// The name and path of the first of these tools that is there, or what is wrong with each.
fn compiler(choices: &[Tool]) -> Result<(&'static str, PathBuf), String> {
    let names = Vec::from_iter(choices.iter().map(|tool| tool.name())).join(" or ");
    let mut message = format!("compiling CUDA needs {names}:");
    for tool in choices {
        match tool.find() {
            Ok(program) => return Ok((tool.name(), program)),
            Err(missing) => message += &format!("\n  {missing}"),
        }
    }
    Err(message)
}

/// The PTX, or what the compiler said. It compiles a copy from within the file's folder, because
/// nvcc passes its arguments to a shell.
fn run(
    name: &str,
    program: PathBuf,
    path: &Path,
    source: &str,
    CudaBuild { fmad, describes_variables }: CudaBuild,
) -> io::Result<Result<String, String>> {
    let scratch = cleanup::temporary_folder()?;
    let [copy, ptx] = ["source.cu", "source.ptx"].map(|name| scratch.path().join(name));
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let file = file.replace(|it: char| it.is_control() || "\"\\".contains(it), "_");
    fs::write(&copy, format!("#line 1 \"{file}\"\n{source}"))?;

    let mut command = cleanup::tool(path::absolute(program)?);
    if name == "nvcc" {
        // That header has BF16 and TF32 only from compute capability 8.0 on.
        let architecture = if source.contains("<mma.h>") { "-arch=sm_80" } else { "-arch=sm_75" };
        command.args([architecture, "-ptx"]).arg(format!("--fmad={fmad}"));
        command.arg(if describes_variables { "-G" } else { "-lineinfo" });
    } else {
        fs::write(scratch.path().join("heddle_cuda.h"), HEADER)?;
        EMPTY_HEADERS.iter().try_for_each(|name| fs::write(scratch.path().join(name), ""))?;
        command.args(CLANG_FLAGS.split_whitespace()).arg("-fdebug-compilation-dir=.");
        command.args(if describes_variables {
            ["-O0", "-g"]
        } else {
            ["-O2", "-gline-tables-only"]
        });
        command.arg("-I").arg(scratch.path()).args((!fmad).then_some("-ffp-contract=off"));
    }
    command.arg("-I.").arg(&copy).arg("-o").arg(&ptx).stdin(Stdio::null());
    let folder = path::absolute(path)?.with_file_name("").canonicalize()?;
    let output = command.current_dir(&folder).output()?;
    if !output.status.success() {
        return Ok(Err(String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into()));
    }
    // nvcc gives files their whole paths, which would tie the PTX to this folder.
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    let folder: String =
        folder.join("").as_os_str().as_encoded_bytes().iter().map(escape).collect();
    let within_folder = format!("\"{folder}");
    Ok(Ok(String::from_utf8_lossy(&fs::read(ptx)?).replace(&within_folder, "\"")))
}

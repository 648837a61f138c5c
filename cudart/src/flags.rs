//! nvcc's command line, made fit for Heddle, and what the user gives `heddle exec` for it, made fit for nvcc.
//!
//! nvcc pastes paths into the commands of a shell. So a path that could mean something there gets a
//! stand-in with a plain name: a file that includes it, or a link to it.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use heddle_runtime::cleanup::is_plain;

const OUTPUT: [&str; 2] = ["-o", "--output-file"];
/// The flags that a path may be joined to.
const PATH_FLAGS: [&str; 9] = [
    "-I=",
    "-L=",
    "-I",
    "-L",
    "-isystem=",
    "-include=",
    "--include-path=",
    "--library-path=",
    "--pre-include=",
];
/// Text that finds its headers beside itself, which it would not through a link.
const SOURCES: [&str; 8] = ["cu", "c", "cc", "cpp", "cxx", "h", "hpp", "cuh"];
/// With these, nvcc makes no program or runs it itself.
const OTHER_GOALS: &str = "-c --compile -dc --device-c -dw --device-w -dlink --device-link -lib --lib \
     -shared --shared -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -E --preprocess -M -MM \
     -run --run -dryrun --dryrun";

/// The flags that choose the GPUs or the runtime, each with a value; and those of optimising across files.
const TARGETS: [&str; 10] = [
    "-arch",
    "--gpu-architecture",
    "-gencode",
    "--generate-code",
    "-code",
    "--gpu-code",
    "-cudart",
    "--cudart",
    "-cudadevrt",
    "--cudadevrt",
];
const LINK_TIME: [&str; 4] = ["-dlto", "--dlink-time-opt", "-lto", "--lto"];
/// The compute capabilities that a machine can have. The second has BF16, `cp.async` and `mbarrier`.
const CAPABILITIES: [u32; 2] = [75, 80];
/// With these, nvcc writes text for one architecture.
const TEXT_GOALS: [&str; 4] = ["-ptx", "--ptx", "-E", "--preprocess"];

/// The numbers of the architectures in a value such as `arch=compute_86,code=sm_86`.
fn architectures(value: &str) -> Vec<u32> {
    if ["native", "all", "all-major"].contains(&value) {
        return CAPABILITIES.into();
    }
    let numbers =
        value.split('_').skip(1).map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next());
    numbers.filter_map(|number| number?.parse().ok()).collect()
}

/// Whether a source, or one that it includes from beside itself, declares a texture reference.
fn has_texture_references(source: &Path, seen: &mut HashSet<PathBuf>) -> bool {
    let is_new = source.canonicalize().is_ok_and(|real| real.is_file() && seen.insert(real));
    let text = is_new.then(|| heddle_runtime::read_text(source).ok()).flatten().unwrap_or_default();
    text.lines().map(str::trim_start).any(|line| {
        let declared = ["static ", "extern "].into_iter().fold(line, str::trim_start_matches);
        let included =
            line.strip_prefix('#').and_then(|it| it.trim_start().strip_prefix("include"));
        declared.strip_prefix("texture").is_some_and(|rest| rest.trim_start().starts_with('<'))
            || (included.and_then(|rest| rest.split(['"', '<', '>']).nth(1)))
                .is_some_and(|name| has_texture_references(&source.with_file_name(name), seen))
    })
}

/// The words, with those of each `--options-file` in its place. nvcc complains of one that cannot be read.
fn with_options_files(words: &[OsString]) -> Vec<OsString> {
    let (mut rest, mut all) = (words, Vec::new());
    while let [word, later @ ..] = rest {
        let file = later.first().filter(|_| word == "--options-file" || word == "-optf");
        let inner = file.and_then(|file| shlex::split(&fs::read_to_string(file).ok()?));
        rest = &later[usize::from(inner.is_some())..];
        match inner {
            Some(inner) => all.extend(inner.into_iter().map(OsString::from)),
            None => all.push(word.clone()),
        }
    }
    all
}

/// A command line that makes PTX and links the shared runtime, whatever it asked for. There is PTX for compute
/// capability 8.0 if the build names such a GPU or a newer one, and for 7.5 unless it names only those.
pub fn for_heddle(words: &[OsString]) -> Vec<OsString> {
    let words = with_options_files(words);
    let (mut rest, mut kept, mut asked) = (words.iter(), Vec::new(), Vec::new());
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy();
        let (flag, value) =
            text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value)));
        if TARGETS.contains(&flag) {
            let value = value.map(Into::into).or_else(|| Some(rest.next()?.to_string_lossy()));
            asked.extend(architectures(&value.unwrap_or_default()));
        } else if matches!(flag, "-cubin" | "--cubin") {
            // The driver loads either.
            kept.push("-fatbin".into());
        } else if !LINK_TIME.contains(&flag) && !text.ends_with("/libcudart_static.a") {
            kept.push(word.clone());
            // What follows is for another tool.
            kept.extend(
                (flag.starts_with("-X") && value.is_none()).then(|| rest.next().cloned()).flatten(),
            );
        }
    }
    let [old, new] = CAPABILITIES;
    let targets = match [asked.iter().min(), asked.iter().max()].map(|it| it >= Some(&new)) {
        [false, true] if !has(&words, &TEXT_GOALS) => {
            CAPABILITIES.map(|it| format!("-gencode=arch=compute_{it},code=compute_{it}")).into()
        }
        [is_new, _] => vec![format!("-arch=compute_{}", if is_new { new } else { old })],
    };
    let mut sources =
        words.iter().map(Path::new).filter(|it| it.extension().is_some_and(|it| it == "cu"));
    let references = sources.any(|source| has_texture_references(source, &mut HashSet::new()));
    let ours = targets
        .iter()
        .map(String::as_str)
        .chain(["-cudart=shared", "-cudadevrt=none"])
        .chain(references.then_some("-DHEDDLE_TEXTURE_REFERENCES"));
    ours.map(OsString::from).chain(kept).collect()
}

/// The flag that builds for a machine of this compute capability, or for any, unless the user has named a GPU.
pub fn target(flags: &[OsString], capability: Option<u32>) -> Option<OsString> {
    let name = capability.map_or("native".into(), |it| format!("compute_{it}"));
    (!has(flags, &TARGETS[..4])).then(|| format!("-arch={name}").into())
}

/// Whether the user has given one of these flags.
pub fn has(flags: &[OsString], names: &[&str]) -> bool {
    let name = |flag: &OsStr| flag.to_string_lossy().split('=').next().map(str::to_owned);
    flags.iter().filter_map(|flag| name(flag)).any(|name| names.contains(&name.as_str()))
}

/// What follows whichever of these starts a word.
fn after<'a>(word: &'a OsStr, starts: &[&'a str]) -> Option<(&'a str, &'a Path)> {
    starts.iter().find_map(|&start| {
        Some((start, OsStr::from_bytes(word.as_bytes().strip_prefix(start.as_bytes())?).as_ref()))
    })
}

/// Takes out the path that `-o` gives, and refuses what would leave nothing to run.
pub fn take_output(flags: &mut Vec<OsString>) -> Result<Option<PathBuf>, String> {
    if let Some(flag) = OTHER_GOALS.split_whitespace().find(|&flag| has(flags, &[flag])) {
        return Err(format!("with `{flag}`, nvcc would leave Heddle no program to run"));
    }
    let (mut words, mut output) = (std::mem::take(flags).into_iter(), None);
    while let Some(word) = words.next() {
        if OUTPUT.iter().any(|&flag| word == flag) {
            output = Some(words.next().ok_or("`-o` needs the name of a file")?.into());
        } else if let Some((_, path)) = after(&word, &["-o=", "--output-file="]) {
            output = Some(path.to_owned());
        } else {
            flags.push(word);
        }
    }
    Ok(output)
}

fn include(source: &Path) -> io::Result<Vec<u8>> {
    let whole = path::absolute(source)?;
    let name = whole.as_os_str().as_bytes();
    let fits = |marks: &&[u8; 2]| !name.iter().any(|it| [marks[1], b'\n', b'\r'].contains(it));
    let unfit = || io::Error::other(format!("C cannot name {}; rename it", whole.display()));
    let [open, close] = *[b"\"\"", b"<>"].into_iter().find(fits).ok_or_else(unfit)?;
    Ok([b"#include ", &[open][..], name, &[close, b'\n']].concat())
}

/// A word as nvcc can take it. `number` makes the name of a stand-in in `scratch` unique.
pub fn harmless(word: &OsStr, number: usize, scratch: &Path) -> io::Result<OsString> {
    let (flag, path) = after(word, &PATH_FLAGS).unwrap_or(("", word.as_ref()));
    let Ok(real) = path.canonicalize() else { return Ok(word.to_owned()) };
    let given = path.extension().unwrap_or_default().to_string_lossy();
    // The first word is CUDA, whatever the case of its extension.
    let extension = if number == 0 { "cu" } else { &given };
    let is_source = SOURCES.contains(&extension) && real.is_file();
    let has = |path: &Path, marks: &[u8]| {
        path.as_os_str().as_bytes().iter().any(|byte| marks.contains(byte))
    };
    let is_safe = match is_source {
        // nvcc passes on a source's whole path too, in quotes.
        true => is_plain(path) && extension == given && !has(&real, b"$`\\\n"),
        false => !has(path, b"$`\\\n\"',;&|()<>*?"),
    };
    if is_safe {
        return Ok(word.to_owned());
    }
    let stand_in = scratch.join(format!("input{number}"));
    let stand_in =
        stand_in.with_extension(if is_plain(extension.as_ref()) { extension } else { "" });
    if is_source {
        fs::write(&stand_in, include(path)?)?
    } else {
        symlink(real, &stand_in)?
    }
    Ok([flag.as_ref(), stand_in.as_os_str()].into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_naming_a_gpu_becomes_ptx_and_other_tools_keep_their_flags() {
        let rewritten = |line: &str| {
            let words = Vec::from_iter(line.split(' ').map(OsString::from));
            for_heddle(&words)
                .join(" ".as_ref())
                .into_string()
                .unwrap()
                .replace(" -cudart=shared -cudadevrt=none", "")
        };
        assert_eq!(rewritten("-arch sm_20 -O3 -cudart static"), "-arch=compute_75 -O3");
        let both =
            "-gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=compute_80";
        assert_eq!(
            rewritten("-arch=native -Xptxas -arch -cubin"),
            format!("{both} -Xptxas -arch -fatbin")
        );
        assert_eq!(rewritten("-arch=native -ptx"), "-arch=compute_75 -ptx");
        let several = "-gencode arch=compute_86,code=sm_86 --generate-code=arch=compute_90a,code=[sm_90a] -dlto";
        assert_eq!(rewritten(several), "-arch=compute_80");
        assert_eq!(rewritten(&format!("{several} -gencode=arch=compute_61,code=sm_61")), both);
    }
}

//! What the user gives `heddle exec` for nvcc, made fit for nvcc.
//!
//! nvcc pastes paths into the commands of a shell. So a path that could mean something there gets a
//! stand-in with a plain name: a file that includes it, or a link to it.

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

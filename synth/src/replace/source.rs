//! Has Verilator read a replacement, and gathers it into files that any tool can take anywhere.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use heddle_hdl::{Design, VerilogFile};
use heddle_runtime::{InputError, read_text};
use serde::de::DeserializeOwned;

use super::Replacement;
use super::tree::{DeclaredPort, Files, Tree, Unit};
use crate::export::Scratch;
use crate::tool::Run;
use crate::{Error, Tool};

/// The copy of the user's file that Verilator reads. No module can have its name.
const COPY: &str = "the-replacement.v";
const FLAGS: &str = "--json-only --Mdir . --prefix V -DHEDDLE_CHECKS --no-timing -Wno-fatal \
    -Wno-lint -Wno-style -Wno-MULTITOP -Wno-ASSIGNDLY -Wno-STMTDLY -Wno-TIMESCALEMOD -Werror-MODDUP";

/// A replacement that Verilator accepts.
pub(super) struct Source {
    /// The module that stands for the original.
    pub top: String,
    /// Where that begins in the user's file.
    pub line: u32,
    pub ports: Vec<DeclaredPort>,
    /// Each module, and the position of its file.
    pub modules: Vec<(String, usize)>,
    pub files: Vec<VerilogFile>,
}

impl Source {
    pub fn read(
        Replacement { module, path, .. }: &Replacement,
        original: &Design,
    ) -> Result<Self, InputError> {
        let text = read_text(path)?;
        let folder = std::path::absolute(path).map_err(|why| InputError::in_file(path, why))?;
        let folder = folder.parent().unwrap_or(&folder);
        let scratch = Scratch::new(original).map_err(|error| locate(error, path))?;
        let (tree, files) = parse(&scratch, &text, folder).map_err(|error| locate(error, path))?;
        // The user's file, one beside it, or one of the original's.
        let file_of = |unit: &Unit| match unit.place.file(&files) {
            COPY => path.clone(),
            other => scratch.path().join(other),
        };
        let own = Vec::from_iter(tree.units().filter(|it| it.is_module() && file_of(it) == *path));
        let top =
            choose(&own, module, original.name()).map_err(|it| InputError::in_file(path, it))?;

        let (mut gathered, mut included) = (Vec::<(PathBuf, VerilogFile)>::new(), Vec::new());
        for unit in [top].into_iter().chain(tree.units()) {
            let file = file_of(unit);
            if gathered.iter().all(|(known, _)| *known != file) {
                let extension = if file.extension() == Some("sv".as_ref()) { "sv" } else { "v" };
                let name = format!("{}.{extension}", unit.safe_name);
                let text = expand(&file, folder, &mut Vec::new(), &mut included)?;
                gathered.push((file, VerilogFile { name, text }));
            }
        }
        // A file that another includes is already there, in that one.
        gathered.retain(|(file, _)| file == path || !included.contains(file));
        let position = |unit| gathered.iter().position(|(file, _)| *file == file_of(unit));
        Ok(Self {
            top: top.name(),
            line: top.place.line(),
            ports: tree.ports(top),
            modules: tree.units().map(|unit| (unit.name(), position(unit).unwrap_or(0))).collect(),
            files: gathered.into_iter().map(|(_, file)| file).collect(),
        })
    }
}

fn parse(scratch: &Scratch, text: &str, folder: &Path) -> Result<(Tree, Files), Error> {
    fn json<T: DeserializeOwned>(scratch: &Scratch, name: &str) -> Result<T, Error> {
        serde_json::from_str(&scratch.read(name)?)
            .map_err(|why| Tool::Verilator.failed(&format!("its {name} makes no sense: {why}")))
    }
    scratch.add(COPY, text)?;
    let search = [OsStr::new("-y"), folder.as_os_str(), "-y".as_ref(), ".".as_ref()];
    let arguments = FLAGS.split_whitespace().map(OsStr::new).chain(search);
    Tool::Verilator.run(scratch.path(), arguments.chain([COPY.as_ref()]))?;
    Ok((json(scratch, "V.tree.json")?, json(scratch, "V.tree.meta.json")?))
}

/// Verilator's first error as one in the user's file, with all else that it said.
fn locate(error: Error, path: &Path) -> InputError {
    let Error::Failed { output, .. } = &error else { return error.into() };
    let placed = |line: &str| {
        // `%Error-KIND: FILE:LINE:COLUMN: MESSAGE`, where the file's name may hold a colon.
        let (_, rest) = line.strip_prefix("%Error")?.split_once(": ")?;
        rest.match_indices(": ").find_map(|(end, _)| {
            let (rest_of_place, column) = rest[..end].rsplit_once(':')?;
            let (file, line) = rest_of_place.rsplit_once(':')?;
            let file = if file == COPY { path } else { Path::new(file) };
            let mut error = InputError::in_file(file, &rest[end + 2..]);
            (error.line, error.column) = (line.parse().ok()?, column.parse().ok()?);
            Some(error)
        })
    };
    let mut lines = output.lines();
    let Some(mut error) = lines.by_ref().find_map(placed) else {
        return InputError::in_file(path, error.to_string().replace(COPY, &path.to_string_lossy()));
    };
    let details = lines.take_while(|line| !line.starts_with('%') && !line.starts_with('('));
    for line in details.filter(|line| !line.contains("verilator.org")) {
        error.message += &format!("\n{}", line.replace(COPY, &path.to_string_lossy()));
    }
    error
}

/// The module that is named after the one to replace, or else the only one that none instantiates.
fn choose<'a>(modules: &[&'a Unit], name: &str, family: &str) -> Result<&'a Unit, String> {
    let least = modules.iter().map(|unit| unit.level).min();
    let roots = Vec::from_iter(modules.iter().copied().filter(|unit| Some(unit.level) == least));
    let named = |name| modules.iter().find(|unit| unit.name() == format!("heddle_{name}"));
    match (&roots[..], named(name).or(named(family))) {
        ([], _) => {
            Err(format!("it has no module; `heddle export --module {name} --stub` writes one"))
        }
        // A wrapper around a copy of the original is the one that is meant.
        (&[only], _) | (_, Some(&only)) => Ok(only),
        (several, None) => {
            let names = Vec::from_iter(several.iter().map(|unit| format!("`{}`", unit.name())));
            Err(format!(
                "any of {} could be the replacement; call the right one `heddle_{name}`",
                names.join(", ")
            ))
        }
    }
}

/// The text of a file, with each file of `folder` that it includes in place. `open` holds those
/// that are being expanded, and `included` gathers all.
fn expand(
    path: &Path,
    folder: &Path,
    open: &mut Vec<PathBuf>,
    included: &mut Vec<PathBuf>,
) -> Result<String, InputError> {
    let mut text = String::new();
    open.push(path.canonicalize().map_err(|why| InputError::in_file(path, why))?);
    for line in read_text(path)?.lines() {
        let quoted = line.trim_start().strip_prefix("`include").map(str::trim_start);
        let name = quoted.and_then(|quoted| quoted.strip_prefix('"')?.split_once('"'));
        match name.map(|(name, rest)| (folder.join(name), rest)).filter(|(it, _)| it.is_file()) {
            // Verilator has accepted the file, so one that includes itself has a guard.
            Some((file, rest)) => {
                if file.canonicalize().is_ok_and(|file| !open.contains(&file)) {
                    text += &expand(&file, folder, open, included)?;
                    included.push(file);
                }
                text += rest;
            }
            None => text += line,
        }
        text.push('\n');
    }
    open.pop();
    Ok(text)
}

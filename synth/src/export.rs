//! A design as a folder of Verilog.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use heddle_hdl::{
    Design, Direction, ModuleInfo, PortInfo, Prefix, VerilogFile, VerilogOptions, verilog_comment,
    verilog_name,
};
use heddle_runtime::cleanup;
use tempfile::TempDir;

use crate::Error;
use crate::error::AtPath;

/// The file that lists an export's Verilog, one name a line, the top module first.
pub const FILE_LIST: &str = "files.f";

const STUB_BANNER: &str = "// An empty module with the ports of Heddle's";
const COPY_BANNER: &str =
    "// Copied by Heddle from a replacement; change that file, not this one.\n";
const STUB_BODY: &str = "\n  // Your logic goes here.\n\nendmodule\n";

/// Writes one `.v` file for each module, and [`FILE_LIST`]. Returns the names in that list.
///
/// It replaces an earlier export in the same folder, and refuses to replace anything else.
pub fn export(design: &Design, folder: &Path) -> Result<Vec<String>, Error> {
    export_with(design, folder, &VerilogOptions::default())
}

/// As [`export`], with a prefix or other options of the caller's.
pub fn export_with(
    design: &Design,
    folder: &Path,
    options: &VerilogOptions,
) -> Result<Vec<String>, Error> {
    let mut files = design.verilog(options);
    let foreign = Vec::from_iter(design.foreign().into_iter().flat_map(|it| &it.files));
    let copies = files.iter_mut().filter(|file| foreign.contains(&&**file));
    copies.for_each(|file| file.text.insert_str(0, COPY_BANNER));
    write_over_earlier(&files, banner(&files), folder)
}

/// What the comments of an empty module say.
pub struct Stub<'a> {
    /// The module's name in the GPU.
    pub name: &'a str,
    /// Its ports beside the clock and reset, each with its meaning.
    pub ports: &'a [(PortInfo, String)],
    /// The rules that it must keep.
    pub rules: &'a [String],
}

/// As [`export`], but of an empty module with the ports of `design`, for a replacement to start
/// from. Once it has been filled in, no export overwrites it.
pub fn export_stub(
    design: &Design,
    stub: &Stub,
    folder: &Path,
    prefix: &Prefix,
) -> Result<Vec<String>, Error> {
    let Stub { name, ports, rules } = *stub;
    let files = design.verilog(&VerilogOptions { prefix: prefix.clone(), initial_state: false });
    // The second size of a module is told from the first, so that both can be replaced at once.
    let size = name.strip_prefix(design.name()).unwrap_or_default();
    let top = format!("{}{size}", files[0].name.trim_end_matches(".v"));

    let implicit =
        verilog_ports(&design.modules()[0]).into_iter().filter_map(|port| match &*port.name {
            "clk" => Some((port, String::new())),
            "reset" => Some((port, "Synchronous, and active high.".to_owned())),
            _ => None,
        });
    let (mut declarations, mut last) = (Vec::new(), String::new());
    for (port, meaning) in implicit.chain(ports.iter().cloned()) {
        let direction = if port.direction == Direction::Input { "input " } else { "output" };
        let range =
            if port.width == 1 { String::new() } else { format!("[{}:0] ", port.width - 1) };
        let comment = if meaning == last || meaning.is_empty() {
            String::new()
        } else {
            verilog_comment("  ", &meaning)
        };
        declarations
            .push(format!("{comment}  {direction} wire {range}{}", verilog_name(&port.name)));
        last = meaning;
    }
    let rules = (!rules.is_empty())
        .then(|| format!("Heddle checks these rules:\n- {}", rules.join("\n- ")));
    let paragraphs = design.comments().iter().copied().chain(rules.as_deref());
    let about = String::from_iter(paragraphs.map(|it| format!("//\n{}", verilog_comment("", it))));
    let ports = declarations.join(",\n");
    let text = format!(
        "{STUB_BANNER} `{name}`, for `--replace {name}=FILE`.\n{about}module {top} (\n{ports}\n);\n{STUB_BODY}"
    );
    write_over_earlier(&[VerilogFile { name: format!("{top}.v"), text }], banner(&files), folder)
}

/// A module's ports as its Verilog has them, the clock and reset among them.
pub fn verilog_ports(module: &ModuleInfo) -> Vec<PortInfo> {
    let implicit = [("clk", module.has_clock), ("reset", module.has_reset)];
    let implicit = implicit.into_iter().filter(|&(_, has)| has).map(|(name, _)| PortInfo {
        name: name.to_owned(),
        width: 1,
        direction: Direction::Input,
    });
    let own = module.ports.iter().map(|it| PortInfo { name: verilog_name(&it.name), ..it.clone() });
    implicit.chain(own).collect()
}

/// The line with which every generated file starts.
fn banner(files: &[VerilogFile]) -> &str {
    files[0].text.lines().next().unwrap_or_default()
}

fn is_untouched_stub(text: &str) -> bool {
    text.starts_with(STUB_BANNER)
        && text.split_once("\n);\n").is_some_and(|(_, it)| it == STUB_BODY)
}

fn write_over_earlier(
    files: &[VerilogFile],
    banner: &str,
    folder: &Path,
) -> Result<Vec<String>, Error> {
    fs::create_dir_all(folder).at(folder)?;
    let is_generated = |text: &str| [banner, COPY_BANNER].iter().any(|it| text.starts_with(it));
    let replaceable = |name: &str| {
        let text = read_if_present(&folder.join(name))?;
        Ok::<_, Error>(text.is_none_or(|text| is_generated(&text) || is_untouched_stub(&text)))
    };
    for file in files {
        if !replaceable(&file.name)? {
            return Err(Error::Foreign(folder.join(&file.name)));
        }
    }
    let list = folder.join(FILE_LIST);
    let earlier = read_if_present(&list)?.unwrap_or_default();
    for name in earlier.lines() {
        let plain = (name.ends_with(".v") || name.ends_with(".sv"))
            && Path::new(name).file_name() == Some(name.as_ref());
        if !plain || !replaceable(name)? {
            return Err(Error::Foreign(list));
        }
    }

    // A module that this configuration lacks would be a second top in `*.v`.
    for path in earlier.lines().map(|name| folder.join(name)).filter(|path| path.exists()) {
        fs::remove_file(&path).at(&path)?;
    }
    write(files, folder)?;
    Ok(files.iter().map(|file| file.name.clone()).collect())
}

fn read_if_present(path: &Path) -> Result<Option<String>, Error> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(String::from_utf8_lossy(&read.at(path)?).into_owned())),
    }
}

fn write(files: &[VerilogFile], folder: &Path) -> Result<(), Error> {
    let list: String = files.iter().map(|file| format!("{}\n", file.name)).collect();
    let texts = files.iter().map(|file| (&*file.name, &*file.text));
    [(FILE_LIST, &*list)].into_iter().chain(texts).try_for_each(|(name, text)| {
        let path = folder.join(name);
        fs::write(&path, text).at(&path)
    })
}

/// An export for a tool to work in, which is removed when dropped.
pub(crate) struct Scratch {
    folder: TempDir,
    pub files: Vec<VerilogFile>,
}

impl Scratch {
    pub fn new(design: &Design) -> Result<Self, Error> {
        Self::of(design.verilog(&VerilogOptions::default()))
    }

    /// The first of the files is named after the top module.
    pub fn of(files: Vec<VerilogFile>) -> Result<Self, Error> {
        let folder = cleanup::temporary_folder().at(&std::env::temp_dir())?;
        write(&files, folder.path())?;
        Ok(Self { folder, files })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The name of the top module in the Verilog.
    pub fn top(&self) -> &str {
        self.files[0].name.trim_end_matches(".v")
    }

    pub fn add(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.path().join(name);
        fs::write(&path, text).at(&path)
    }

    pub fn read(&self, name: &str) -> Result<String, Error> {
        let path = self.path().join(name);
        Ok(String::from_utf8_lossy(&fs::read(&path).at(&path)?).into_owned())
    }
}

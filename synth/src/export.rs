//! A design as a folder of Verilog.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use heddle_hdl::{Design, VerilogFile, VerilogOptions};
use tempfile::TempDir;

use crate::Error;
use crate::error::AtPath;

/// The file that lists an export's Verilog, one name a line, the top module first.
pub const FILE_LIST: &str = "files.f";

/// Writes one `.v` file for each module, and [`FILE_LIST`]. Returns the names in that list.
///
/// It replaces an earlier export in the same folder, and refuses to replace anything else.
pub fn export(design: &Design, folder: &Path) -> Result<Vec<String>, Error> {
    let files = design.verilog(&VerilogOptions::default());
    fs::create_dir_all(folder).at(folder)?;

    let banner = files[0].text.lines().next().unwrap_or_default();
    let replaceable = |name: &str| {
        Ok(read_if_present(&folder.join(name))?.is_none_or(|text| text.starts_with(banner)))
    };
    for file in &files {
        if !replaceable(&file.name)? {
            return Err(Error::Foreign(folder.join(&file.name)));
        }
    }
    let list = folder.join(FILE_LIST);
    let earlier = read_if_present(&list)?.unwrap_or_default();
    for name in earlier.lines() {
        let plain = name.ends_with(".v") && Path::new(name).file_name() == Some(name.as_ref());
        if !plain || !replaceable(name)? {
            return Err(Error::Foreign(list));
        }
    }

    // A module that this configuration lacks would be a second top in `*.v`.
    for path in earlier.lines().map(|name| folder.join(name)).filter(|path| path.exists()) {
        fs::remove_file(&path).at(&path)?;
    }
    write(&files, folder)?;
    Ok(files.into_iter().map(|file| file.name).collect())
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
        let files = design.verilog(&VerilogOptions::default());
        let folder = TempDir::with_prefix("heddle-").at(&std::env::temp_dir())?;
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

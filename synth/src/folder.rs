//! A folder that holds generated files, and perhaps the user's own.

use std::fs;
use std::path::{Component, Path};

use heddle_hdl::VerilogFile;
use heddle_runtime::cleanup;
use serde::de::DeserializeOwned;

use crate::error::AtPath;
use crate::tool::Run;
use crate::{Error, Tool};

/// Does `work` in a new folder. The folder is then removed, unless an error names a log in it.
pub fn in_temporary_folder<T>(work: impl FnOnce(&Path) -> Result<T, Error>) -> Result<T, Error> {
    let mut folder = cleanup::temporary_folder().at(&std::env::temp_dir())?;
    let result = work(folder.path());
    folder.disable_cleanup(matches!(result, Err(Error::Logged { .. })));
    result
}

/// Writes `files` in a folder, and lists them there in `manifest`. It removes those of an earlier
/// manifest, and refuses to replace any other.
pub fn write_generated(path: &Path, manifest: &str, files: &[VerilogFile]) -> Result<(), Error> {
    let names = Vec::from_iter(files.iter().map(|file| &*file.name));
    let folder = Folder::claim(path, manifest, &names)?;
    files.iter().try_for_each(|file| folder.write(&file.name, &file.text))
}

pub(crate) struct Folder<'a> {
    pub path: &'a Path,
}

impl<'a> Folder<'a> {
    /// Clears the way for the files `names`, unless one is there that `manifest` does not list.
    ///
    /// All that it lists goes first, so that no stale bitstream outlives a failure.
    pub fn claim(path: &'a Path, manifest: &str, names: &[&str]) -> Result<Self, Error> {
        let listed = fs::read_to_string(path.join(manifest)).unwrap_or_default();
        let is_inside =
            |name: &&str| Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let earlier: Vec<_> = listed.lines().filter(is_inside).collect();
        let foreign = names.iter().find(|name| !earlier.contains(name) && path.join(name).exists());
        if let Some(name) = foreign {
            return Err(Error::Foreign(path.join(name)));
        }
        for stale in earlier.iter().map(|name| path.join(name)).filter(|stale| stale.is_file()) {
            fs::remove_file(&stale).at(&stale)?;
        }
        let folder = Self { path };
        folder.write(manifest, &(names.join("\n") + "\n"))?;
        Ok(folder)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        let parent = path.parent().unwrap_or(self.path);
        fs::create_dir_all(parent).at(parent)?;
        fs::write(&path, text).at(&path)
    }

    /// Reads what `tool` wrote.
    pub fn read_json<T: DeserializeOwned>(&self, tool: Tool, name: &str) -> Result<T, Error> {
        let path = self.path.join(name);
        serde_json::from_slice(&fs::read(&path).at(&path)?)
            .map_err(|error| tool.failed(&format!("its {name} cannot be read: {error}")))
    }
}

//! The folder in which the tools work.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::Sources;
use crate::error::AtPath;
use crate::{Error, Tool};

/// Lists the files that the flow has written in a folder, and may therefore replace.
const MANIFEST: &str = ".heddle-flow";

/// Does `work` in a new folder. The folder is then removed, unless an error names a log in it.
pub fn in_temporary_folder<T>(work: impl FnOnce(&Path) -> Result<T, Error>) -> Result<T, Error> {
    let mut folder = TempDir::with_prefix("heddle-synth-").at(&std::env::temp_dir())?;
    let result = work(folder.path());
    folder.disable_cleanup(matches!(result, Err(Error::Logged { .. })));
    result
}

pub(super) struct Folder<'a> {
    pub path: &'a Path,
}

impl<'a> Folder<'a> {
    /// Writes the sources, and clears the way for `outputs`.
    ///
    /// All that an earlier run left goes first, so that no stale bitstream outlives a failure.
    pub fn prepare(path: &'a Path, sources: &Sources, outputs: &[&str]) -> Result<Self, Error> {
        sources.check_names()?;
        fs::create_dir_all(path).at(path)?;
        let manifest = fs::read_to_string(path.join(MANIFEST)).unwrap_or_default();
        let earlier: Vec<_> = manifest.lines().filter(|name| !name.contains(['/', '\\'])).collect();
        let names = sources.files.iter().map(|file| &*file.name).chain(outputs.iter().copied());
        let names: Vec<_> = names.collect();
        let foreign = names.iter().find(|name| !earlier.contains(name) && path.join(name).exists());
        if let Some(name) = foreign {
            return Err(Error::Foreign(path.join(name)));
        }
        for stale in earlier.iter().map(|name| path.join(name)).filter(|stale| stale.is_file()) {
            fs::remove_file(&stale).at(&stale)?;
        }
        let folder = Self { path };
        folder.write(MANIFEST, &(names.join("\n") + "\n"))?;
        sources.files.iter().try_for_each(|file| folder.write(&file.name, &file.text))?;
        Ok(folder)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        fs::write(&path, text).at(&path)
    }

    /// Reads what `tool` wrote.
    pub fn read_json<T: DeserializeOwned>(&self, tool: Tool, name: &str) -> Result<T, Error> {
        let path = self.path.join(name);
        serde_json::from_slice(&fs::read(&path).at(&path)?)
            .map_err(|error| tool.failed(&format!("its {name} cannot be read: {error}")))
    }
}

//! Where Heddle looks for outside programs.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

/// Where Heddle keeps installed tools and finished builds, if the user has a place for those.
pub fn cache_folder() -> Option<PathBuf> {
    let stated = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(stated.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("heddle"))
}

/// `PATH`, and then where `scripts/test` and `heddle install-nvcc` install tools.
pub fn search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = cache_folder().into_iter().flat_map(|cache| {
        ["tools", "python", "clang", "nvcc"].map(|folder| cache.join(folder).join("bin"))
    });
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    env::join_paths(folders.chain(installed)).unwrap_or_else(|_| path.clone())
}

/// The first program of this name on the [`search_path`].
pub fn find(name: &str) -> Option<PathBuf> {
    which::which_in_global(name, Some(search_path())).ok()?.next()
}

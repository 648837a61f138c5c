//! The source files that a kernel names: whose they are, and what their lines say.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use heddle_runtime::read_text;
use serde::Serialize;

/// The only files whose lines are quoted, since PTX may name any file at all.
const SOURCE_TYPES: [&str; 10] = ["cu", "cuh", "c", "cc", "cpp", "h", "hpp", "py", "ptx", "hasm"];

/// Parts of the paths of headers that come with a compiler. nvcc reaches its own through `bin/..`.
const TOOLKIT_FOLDERS: [&str; 6] =
    ["/bin/../", "/usr/include/", "/usr/lib/", "/usr/local/cuda", "/include/c++/", "-packages/"];
/// How the names of such headers start, for PTX whose paths have been shortened.
const TOOLKIT_FILES: [&str; 11] = [
    "device_atomic_functions.",
    "device_double_functions.",
    "device_functions.",
    "math_functions.",
    "vector_functions.",
    "texture_indirect_functions.",
    "cuda_fp",
    "cuda_bf16.",
    "__clang_cuda",
    "heddle_cuda.",
    "sm_",
];

/// A line of CUDA; or of PTX or assembly, for a kernel that names none.
#[derive(Serialize)]
pub struct Place {
    pub file: String,
    /// From 1, or 0 for instructions that come from no line.
    pub line: u32,
    /// Empty if the file was not found.
    pub text: String,
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

impl Place {
    /// Such as `kernel.cu:7`.
    pub fn name(&self) -> String {
        match self.line {
            0 => "(no line)".to_owned(),
            line => format!("{}:{line}", file_name(&self.file).replace(char::is_control, " ")),
        }
    }
}

fn file_name(file: &str) -> &str {
    file.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Whether a file comes with the compiler, so that the user can do nothing about its lines.
pub fn is_toolkits(file: &str) -> bool {
    let (path, name) = (file.replace('\\', "/"), file_name(file));
    let is_header = name.ends_with(".h") || name.ends_with(".hpp");
    TOOLKIT_FOLDERS.iter().any(|folder| path.contains(folder))
        || is_header && TOOLKIT_FILES.iter().any(|start| name.starts_with(start))
}

/// PTX names a file as its compiler saw it, which may have been in another folder.
fn find(file: &str, module: Option<&Path>) -> Option<PathBuf> {
    let (file, folder) = (Path::new(file), module.and_then(Path::parent)?);
    let candidates = [folder.join(file), file.to_owned(), folder.join(file.file_name()?)];
    let is_source = SOURCE_TYPES.contains(&file.extension()?.to_str()?.to_lowercase().as_str());
    candidates.into_iter().find(|path| is_source && path.is_file())
}

/// Reads each file once.
pub struct Sources<'a> {
    module: Option<&'a Path>,
    files: HashMap<&'a str, (Option<PathBuf>, Vec<String>)>,
}

impl<'a> Sources<'a> {
    /// Files are looked for beside `module`.
    pub fn new(module: Option<&'a Path>) -> Self {
        Self { module, files: HashMap::new() }
    }

    fn read(&mut self, file: &'a str) -> &(Option<PathBuf>, Vec<String>) {
        self.files.entry(file).or_insert_with(|| {
            let path = find(file, self.module);
            let text = path.as_deref().and_then(|path| read_text(path).ok()).unwrap_or_default();
            (path, text.lines().map(str::to_owned).collect())
        })
    }

    /// Zero if the file is not found.
    pub fn line_count(&mut self, file: &'a str) -> usize {
        self.read(file).1.len()
    }

    pub fn place(&mut self, (file, line): (&'a str, u32)) -> Place {
        let (path, lines) = self.read(file);
        let text = lines.get((line as usize).wrapping_sub(1)).cloned().unwrap_or_default();
        Place { file: file.to_owned(), line, text, path: path.clone() }
    }
}

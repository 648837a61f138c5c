//! Writes a launch as a job, with every allocation at its own address, so that pointers need not be found.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use heddle_isa::{Kernel, Parameter, Preference, SegmentKind};

use super::{Device, LoadedModule, Pointer, Shape};
use crate::{Array, ElementType, InputError};

struct Captured {
    name: String,
    start: Pointer,
    bytes: usize,
    /// Its keys in the job, but for `expect`.
    keys: String,
    /// None if it was all zeros.
    initial: Option<Array>,
}

/// A launch that is about to run.
pub(super) struct Capture {
    folder: PathBuf,
    /// What comes before the buffers in the job, and what comes after them.
    text: [String; 2],
    buffers: Vec<Captured>,
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    fs::write(path, bytes)
        .map_err(|error| InputError::in_file(path, format!("cannot write it: {error}")))
}

/// The device does not know a buffer's type.
fn kind(bytes: usize) -> ElementType {
    if bytes.is_multiple_of(4) { ElementType::U32 } else { ElementType::U8 }
}

fn array(bytes: &[u8]) -> Array {
    let kind = kind(bytes.len());
    Array::new(kind, &[(bytes.len() / kind.size()) as u64], bytes.to_vec())
        .expect("it has whole elements")
}

/// How a job writes an argument with these bytes.
fn argument(parameter: &Parameter, bytes: &[u8], buffers: &[Captured]) -> String {
    let number =
        |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    let float = match bytes.len() {
        4 => f32::from_bits(number(bytes) as u32).into(),
        8 => f64::from_bits(number(bytes)),
        _ => f64::NAN,
    };
    let named = buffers.iter().find(|it| bytes == it.start.bits().to_le_bytes());
    match (named, parameter.float, bytes.len()) {
        (_, true, _) if float.is_finite() => format!("{float:?}"),
        (Some(buffer), ..) => quoted(&buffer.name),
        (_, false, 1 | 2 | 4 | 8) => number(bytes).cast_signed().to_string(),
        (.., size) => {
            let field = if size.is_multiple_of(4) { 4 } else { 1 };
            let fields =
                bytes.chunks(field).map(|it| format!("{{ u{} = {:#x} }}", 8 * field, number(it)));
            format!("[{}]", Vec::from_iter(fields).join(", "))
        }
    }
}

impl Capture {
    /// Writes the module and the buffers, in a new folder below `parent`.
    pub fn begin(
        device: &Device,
        parent: &Path,
        module: &LoadedModule,
        (kernel, shape, parameters): (&Kernel, &Shape, &[u8]),
    ) -> Result<Self, InputError> {
        let folder = parent.join(format!("launch-{}", device.launches + 1));
        let made = fs::create_dir_all(parent).and_then(|()| fs::create_dir(&folder));
        made.map_err(|error| {
            InputError::in_file(&folder, format!("cannot make this folder: {error}"))
        })?;
        let (file, contents) = module.module.as_file();
        write(&folder.join(file), &contents)?;

        let (mut buffers, mut numbers) = (Vec::new(), 1..);
        for (start, bytes) in device.allocated().filter(|&(_, bytes)| bytes > 0) {
            let kinds = [(SegmentKind::Global, "global"), (SegmentKind::Constant, "constant")];
            let variables =
                kinds.into_iter().find(|it| module.segment(it.0) == start).map(|it| it.1);
            let area = device.areas.name_of(start);
            let name = variables
                .or(area)
                .map_or_else(|| format!("buffer{}", numbers.next().unwrap_or(0)), str::to_owned);
            let (contents, mut keys) =
                (device.read(start, bytes)?, format!("address = {:#x}, ", start.bits()));
            // An area is large, and mostly zeros.
            let used = contents
                .iter()
                .rposition(|&byte| byte != 0)
                .map(|last| (last + 1).next_multiple_of(4).min(bytes));
            let initial =
                used.map(|used| array(&contents[..if area.is_some() { used } else { bytes }]));
            if let Some(array) = &initial {
                array.write(&folder.join(format!("{name}.npy")))?;
                keys += &format!("file = \"{name}.npy\", ");
            }
            keys += &format!(
                "type = \"{}\", count = {}",
                kind(bytes).name(),
                bytes / kind(bytes).size()
            );
            keys.extend(variables.map(|kind| format!(", variables = \"{kind}\"")));
            buffers.push(Captured { name, start, bytes, keys, initial });
        }

        let (fmad, registers, stack) = module.module.settings();
        let mut head = format!("module = \"{file}\"\n");
        head.extend((!fmad).then_some("fmad = false\n"));
        head.extend(registers.map(|most| format!("max_registers = {most}\n")));
        let Shape { grid, block, shared_bytes } = shape;
        let mut launch = format!(
            "[[launch]]\nkernel = {}\ngrid = {grid:?}\nblock = {block:?}\n",
            quoted(&kernel.name)
        );
        launch.extend((*shared_bytes > 0).then(|| format!("shared = {shared_bytes}\n")));
        launch.extend(stack.map(|bytes| format!("stack = {bytes}\n")));
        launch.extend(device.is_cooperative.then_some("cooperative = true\n"));
        launch += match device.preference {
            Preference::L1 => "prefer = \"l1\"\n",
            Preference::Shared => "prefer = \"shared\"\n",
            _ => "",
        };
        let bytes = |it: &Parameter| &parameters[it.offset as usize..][..it.size as usize];
        let arguments = kernel.parameters.iter().map(|it| argument(it, bytes(it), &buffers));
        launch += &format!("args = [{}]\n", Vec::from_iter(arguments).join(", "));
        let capture = Self { folder, text: [head, launch], buffers };
        // A launch that faults, or never ends, is worth having too.
        capture.write_job(&[]).map(|_| capture)
    }

    /// `expected` has the file that each buffer expects, if it is known.
    fn write_job(&self, expected: &[Option<String>]) -> Result<PathBuf, InputError> {
        let ([head, launch], path) = (&self.text, self.folder.join("job.toml"));
        let mut text = format!("{head}\n[buffers]\n");
        for (index, Captured { name, keys, .. }) in self.buffers.iter().enumerate() {
            let expect = expected
                .get(index)
                .and_then(Option::as_ref)
                .map(|file| format!(", expect = \"{file}\""));
            _ = writeln!(text, "{name} = {{ {keys}{} }}", expect.unwrap_or_default());
        }
        write(&path, format!("{text}\n{launch}").as_bytes()).map(|()| path)
    }

    /// Adds the results of a launch that has completed, and gives the job's path.
    pub fn finish(self, device: &Device, has_completed: bool) -> Result<PathBuf, InputError> {
        let expect = |Captured { name, start, bytes, initial, .. }: &Captured| {
            let result = device.read(*start, *bytes)?;
            Ok(match initial {
                // Which thread gets which part of the heap depends on the machine.
                _ if !has_completed || device.areas.name_of(*start).is_some() => None,
                Some(initial) if initial.bytes() == result => Some(format!("{name}.npy")),
                _ => {
                    let file = format!("{name}.expect.npy");
                    array(result).write(&self.folder.join(&file))?;
                    Some(file)
                }
            })
        };
        self.write_job(&self.buffers.iter().map(expect).collect::<Result<Vec<_>, InputError>>()?)
    }
}

//! Writing files without losing the user's input.

use std::fs;
use std::path::Path;

use crate::{InputError, Wave};

/// Refuses to write `output` if it is one of `inputs`.
pub fn keep_inputs<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), InputError> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    if inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        let message = "this is an input, and would be overwritten; write the output elsewhere";
        return Err(InputError::in_file(output, message));
    }
    Ok(())
}

/// Makes a folder, and any above it that are missing.
pub fn create_folder(path: &Path) -> Result<(), InputError> {
    fs::create_dir_all(path)
        .map_err(|error| InputError::in_file(path, format!("cannot make this folder: {error}")))
}

/// Writes a file, and any folders that it needs.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    path.parent().map_or(Ok(()), create_folder)?;
    fs::write(path, bytes)
        .map_err(|error| InputError::in_file(path, format!("cannot write it: {error}")))
}

/// A waveform, once its folder is there and it is known to overwrite no input.
pub fn prepare_wave(path: &Path, inputs: &[&Path]) -> Result<Wave, InputError> {
    let wave = Wave::new(path);
    wave.files().iter().try_for_each(|file| keep_inputs(file, inputs.iter().copied()))?;
    path.parent().map_or(Ok(()), create_folder)?;
    Ok(wave)
}

/// How to look at a waveform.
pub fn wave_advice(wave: &Wave) -> String {
    let [waveform, layout, _] = wave.files().map(|path| path.to_string_lossy().into_owned());
    format!(
        "open it with\n    {}",
        shlex::try_join(["gtkwave", &waveform, &layout]).unwrap_or_default()
    )
}

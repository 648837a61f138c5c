//! Reading the user's files, up to a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::InputError;

/// The longest job, configuration, PTX, assembly or kernel image file, in bytes.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// The text of a file of at most [`MAX_FILE_BYTES`], without its byte-order mark, and with `\n`
/// for each line end.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    let bytes = read_bytes(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The bytes of a file of at most [`MAX_FILE_BYTES`].
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| InputError::in_file(path, format!("cannot read it: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("the file is longer than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(InputError::in_file(path, message));
    }
    Ok(bytes)
}

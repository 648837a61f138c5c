//! What a board says about itself: [`IDENTITY`], the bytes of its memory, the words of its
//! configuration, and that configuration as TOML.

use heddle_isa::Config;
use heddle_runtime::EngineError;

use crate::host::Link;
use crate::protocol::{DESCRIPTION_ADDRESS_BITS, IDENTITY, Space, to_bytes, to_words};

const HEAD_WORDS: usize = 3;
const REBUILD: &str = "load a bitstream from this release's `heddle bitstream`";

#[derive(Clone, Debug)]
pub struct Description {
    pub config: Config,
    pub memory_bytes: usize,
}

impl Description {
    pub fn words(&self) -> Vec<u32> {
        let mut text = self.config.to_toml().into_bytes();
        text.resize(text.len().next_multiple_of(4), b'\n');
        let head: [u32; HEAD_WORDS] = [IDENTITY, self.memory_bytes as u32, text.len() as u32 / 4];
        [&head[..], &to_words(&text)].concat()
    }

    pub fn read(link: &mut Link) -> Result<Self, EngineError> {
        let head = link.load(Space::Description, 0, HEAD_WORDS)?;
        let (identity, memory_bytes, length) = (head[0], head[1] as usize, head[2] as usize);
        if identity != IDENTITY || length > 1 << DESCRIPTION_ADDRESS_BITS {
            return Err(link.failure(format!(
                "the board speaks protocol {identity:#x}, and this Heddle {IDENTITY:#x}; {REBUILD}"
            )));
        }
        let text = to_bytes(&link.load(Space::Description, HEAD_WORDS, length)?);
        let config = Config::from_toml(&String::from_utf8_lossy(&text)).map_err(|error| {
            link.failure(format!("in the board's configuration, {}; {REBUILD}", error.message))
        })?;
        Ok(Self { config, memory_bytes })
    }
}

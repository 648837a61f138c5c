//! The name of a result: a hash of all that decides it.

use std::fmt;
use std::hash::Hash;
use std::sync::LazyLock;

use heddle_runtime::InputError;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// A 128-bit hash of a build of Heddle and of what it ran.
///
/// Every key starts from the build, since the RTL, the compiler, the DRAM model and the checkers
/// all have a part in a result. So it does no harm that [`Hash`] may differ from build to build.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub(crate) String);

impl Key {
    /// The key of the program that is running.
    pub fn of_build() -> Result<Self, InputError> {
        static BUILD: LazyLock<Result<Key, InputError>> =
            LazyLock::new(|| match std::env::current_exe().and_then(std::fs::read) {
                Ok(program) => Ok(Key::from_hash(xxh3_128(&program))),
                Err(error) => Err(InputError::new(format!("cannot read this program: {error}"))),
            });
        BUILD.clone()
    }

    /// The key of all that this one stands for, and of `content` too.
    #[must_use]
    pub fn with(&self, content: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        (self, content).hash(&mut hasher);
        Self::from_hash(hasher.digest128())
    }

    fn from_hash(hash: u128) -> Self {
        Self(format!("{hash:032x}"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

//! Joining names, and keeping them distinct.

use rustc_hash::FxHashMap;

/// `prefix_name`, or whichever of the two is not empty.
pub(crate) fn join(prefix: &str, name: &str) -> String {
    let separator = if prefix.is_empty() || name.is_empty() { "" } else { "_" };
    [prefix, separator, name].concat()
}

/// Whether `name` is safe as it stands in Verilog, a waveform and a file name.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// A set of names in which a repeated name gets a numeric suffix.
#[derive(Default)]
pub(crate) struct Namespace {
    /// Each name, with the last suffix tried for it.
    taken: FxHashMap<String, usize>,
}

impl Namespace {
    pub fn contains(&self, name: &str) -> bool {
        self.taken.contains_key(name)
    }

    /// Takes `wanted`, or the first free `wanted_N`.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        if let Some(&(mut suffix)) = self.taken.get(wanted) {
            while self.contains(&name) {
                suffix += 1;
                name = format!("{wanted}_{suffix}");
            }
            self.taken.insert(wanted.to_owned(), suffix);
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}

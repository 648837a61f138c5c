//! Kernels' names as their authors wrote them.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// A short mangled name can stand for an enormous one, which helps no one.
const LONGEST: usize = 2000;

/// Text that refuses to grow beyond [`LONGEST`].
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.0 += more;
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

/// `scale<float>` for `_Z5scaleIfEvPT_`. A name that is not mangled stays as it is.
pub fn demangled(name: &str) -> String {
    // Without its prefix, a kernel named `f` would be taken for the type `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    let (options, mut text) =
        (DemangleOptions::new().no_params().no_return_type(), Bounded(String::new()));
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => text.0,
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::demangled;

    #[test]
    fn only_a_whole_mangled_name_is_demangled() {
        assert_eq!(demangled("_Z4bumpILb1EEvPjPKiS0_"), "bump<true>");
        assert_eq!(demangled("_ZN5image4blurEPfi"), "image::blur");
        let endless = format!("_Z1f{}i", "P".repeat(100_000));
        for name in ["f", "saxpy", "_Z", "_Z99short", "", &endless] {
            assert_eq!(demangled(name), name);
        }
    }
}

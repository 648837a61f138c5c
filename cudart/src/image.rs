//! Device code as Heddle takes it: PTX, with the options that its assembler would have been given.
//!
//! Where NVIDIA's tools pass machine code around, this stands in for it as text: a comment with the options, and
//! then the PTX.

use heddle_runtime::{InputError, Module};

use crate::fatbin;

const COMMENT: &str = "// ptxas";
/// Of ptxas 13.0's options, these drop kernels, bound launches, add checks, change barriers or the
/// order of atomic sums, or could hold any other.
const UNSUPPORTED_OPTIONS: &str = "e entry maxntid minnctapersm override-directive-values sanitize \
     sp-bounds-check device-stack-protector legacy-bar-warp-wide-behavior opt-fp-atomics \
     optimize-float-atomics optf options-file";

#[derive(Clone)]
pub struct Image {
    pub ptx: String,
    pub options: String,
}

impl Image {
    /// From PTX, or from what [`Self::to_text`] has made.
    pub fn from_text(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let split = text.strip_prefix(COMMENT).and_then(|rest| rest.split_once('\n'));
        let (options, ptx) = split.unwrap_or(("", &text));
        Self { ptx: ptx.trim_end_matches('\0').to_owned(), options: options.to_owned() }
    }

    pub fn to_text(&self) -> String {
        format!("{COMMENT} {}\n{}", self.options, self.ptx)
    }

    /// Those of the fat binaries in some bytes, such as an object file or an archive. NVIDIA's `cudadevrt` is left out,
    /// since it serves only kernels that launch kernels.
    pub fn all_in(bytes: &[u8], capability: u32) -> impl Iterator<Item = Self> {
        let images = fatbin::all_in(bytes)
            .filter_map(move |it| fatbin::best_ptx(it, capability))
            .map(|entry| Self {
                // What is damaged has no `.version`, and is refused for that.
                ptx: entry.text().unwrap_or_default().trim_end_matches('\0').to_owned(),
                options: entry.options().to_owned(),
            });
        images.filter(|image| !image.ptx.contains("cuda_device_runtime_cu"))
    }

    pub fn link(images: &[Self]) -> Result<Self, InputError> {
        if let [only] = images {
            return Ok(only.clone());
        }
        let ptx = heddle_compiler::link(&Vec::from_iter(images.iter().map(|it| it.ptx.as_str())));
        let in_file = |(file, error): (usize, _)| {
            InputError::in_source(format!("(PTX of linked file {})", file + 1).as_ref(), error)
        };
        let options = Vec::from_iter(images.iter().map(|it| it.options.as_str())).join(" ");
        Ok(Self { ptx: ptx.map_err(in_file)?, options })
    }

    /// The module with this number, and the architecture that it is for, such as 75.
    pub fn parse(&self, number: u64) -> Result<(Module, u32), InputError> {
        let module = Module::from_ptx(format!("(PTX of module {number})"), &self.ptx)?;
        let target = self.ptx.split_once(".target sm_").map_or("", |(_, rest)| rest);
        let architecture =
            target.split(|it: char| !it.is_ascii_digit()).next().and_then(|it| it.parse().ok());
        Ok((
            module.with_max_registers(self.max_registers()).with_fmad(self.fmad()),
            architecture.unwrap_or(0),
        ))
    }

    pub fn managed_variables(&self) -> impl Iterator<Item = &str> {
        self.ptx
            .split(".attribute(.managed)")
            .skip(1)
            .filter_map(|rest| rest.split(['[', '=', ';']).next()?.split_whitespace().last())
    }

    /// Each option, as a name without its dashes, and what follows it.
    fn options(&self) -> Vec<(&str, &str)> {
        let words = self.options.split([' ', '=']).filter(|word| !word.is_empty());
        let values = words.clone().skip(1).chain([""]);
        let named = words.zip(values).filter(|(word, _)| word.starts_with('-'));
        named.map(|(word, value)| (word.trim_start_matches('-'), value)).collect()
    }

    /// Whether ptxas would fuse multiplications with additions. It does not unless it optimises.
    fn fmad(&self) -> bool {
        let options = self.options();
        let last = options.iter().rfind(|(name, _)| *name == "fmad");
        let stops_the_optimiser = |option: &(&str, &str)| {
            matches!(
                option,
                ("g" | "device-debug" | "O0", _)
                    | ("O" | "opt-level", "0")
                    | ("Ofc" | "Ofast-compile", "max")
            )
        };
        last.is_none_or(|(_, value)| *value != "false") && !options.iter().any(stops_the_optimiser)
    }

    /// The ceiling that `-maxrregcount` puts on a thread's registers.
    fn max_registers(&self) -> Option<u32> {
        match self.options().into_iter().rfind(|(name, _)| *name == "maxrregcount")?.1 {
            "archmin" => Some(0),
            count => count.parse().ok(),
        }
    }

    /// An option of ptxas that changes what a kernel does, and that Heddle does not follow.
    pub fn unsupported_option(&self) -> Option<&str> {
        let is_unsupported = |&(name, value): &(&str, &str)| {
            UNSUPPORTED_OPTIONS.split_whitespace().any(|it| it == name) && value != "false"
        };
        self.options().into_iter().find(is_unsupported).map(|(name, _)| name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_ptxas_say_whether_it_fuses_and_survive_as_text() {
        let fuses = |options: &str| {
            let image = Image { ptx: ".version 7.0".into(), options: options.into() };
            Image::from_text(image.to_text().as_bytes()).fmad()
        };
        for options in ["", "-O1 -dlcm=cg  -maxrregcount=32 ", "--fmad false --fmad=true  "] {
            assert!(fuses(options), "{options}");
        }
        for options in [" --fmad false ", "-fmad=false  --generate-line-info ", "-O0  ", " -g --x"]
        {
            assert!(!fuses(options), "{options}");
        }
    }
}

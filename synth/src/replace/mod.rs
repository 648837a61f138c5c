//! A user's Verilog in the place of one of a design's modules.

mod ports;
mod source;
mod tree;

use std::collections::HashMap;
use std::path::PathBuf;

use heddle_hdl::{Design, Foreign};
use heddle_runtime::InputError;

use self::source::Source;
use crate::verilog_ports;

/// A module, and the file that holds what is to stand for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replacement {
    /// Its name among [`Design::modules`].
    pub module: String,
    /// The Verilog. A module that it uses and lacks is looked for beside it, as `NAME.v` or
    /// `NAME.sv`, and then in the export of the module that it replaces.
    pub path: PathBuf,
}

impl Replacement {
    /// The module may be named as in the Rust or as in the Verilog.
    pub fn new(module: &str, path: impl Into<PathBuf>) -> Self {
        let module = module.strip_prefix("heddle_").unwrap_or(module).to_owned();
        Self { module, path: path.into() }
    }
}

/// `design` with every instance of these modules replaced, once Verilator has read each file and
/// its ports have been checked. With nothing to replace, it needs no tool.
pub fn replace(design: &Design, replacements: &[Replacement]) -> Result<Design, InputError> {
    if replacements.is_empty() {
        return Ok(design.clone());
    }
    let extract = |Replacement { module, .. }: &Replacement| {
        design.extract(module).ok_or_else(|| {
            let mut names = Vec::from_iter(design.modules().into_iter().map(|it| it.name));
            names.sort_unstable();
            InputError::unknown("module", module, names.iter().map(String::as_str))
        })
    };
    let originals = replacements.iter().map(extract).collect::<Result<Vec<_>, _>>()?;
    check_overlap(design, replacements)?;

    let mut foreign = Vec::new();
    let mut defined = HashMap::new();
    for (replacement, original) in replacements.iter().zip(originals) {
        let source = Source::read(replacement, &original)?;
        let wanted = verilog_ports(&original.modules()[0]);
        ports::check(replacement, &source, &wanted, &design.instances_of(&replacement.module))?;
        for (module, file) in &source.modules {
            let file = source.files[*file].clone();
            let (other, earlier) =
                defined.entry(module.clone()).or_insert((replacement, file.clone()));
            if *earlier != file {
                let other = other.path.display();
                let message = format!("{other} has a module `{module}` too; rename one of the two");
                return Err(InputError::in_file(&replacement.path, message));
            }
        }
        let modules = source.modules.into_iter().map(|(name, _)| name).collect();
        foreign.push((replacement.module.clone(), Foreign::new(source.top, modules, source.files)));
    }
    design.replace(foreign).map_err(|error| InputError::new(error.to_string()))
}

/// Refuses a replacement that another would leave with no instance.
fn check_overlap(design: &Design, replacements: &[Replacement]) -> Result<(), InputError> {
    for (index, Replacement { module, .. }) in replacements.iter().enumerate() {
        let others = replacements.iter().enumerate().filter(|&(other, _)| other != index);
        for (_, Replacement { module: outer, .. }) in others {
            if module == outer {
                return Err(InputError::new(format!("`{module}` is replaced twice")));
            }
            let scopes = design.instances_of(outer);
            let is_inside = |path: &String| {
                scopes
                    .iter()
                    .any(|scope| scope.is_empty() || path.starts_with(&format!("{scope}.")))
            };
            if design.instances_of(module).iter().all(is_inside) {
                return Err(InputError::new(format!(
                    "`{module}` lies inside `{outer}`, which is replaced too; leave one of them out"
                )));
            }
        }
    }
    Ok(())
}

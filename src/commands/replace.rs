//! `--replace`, which puts a user's Verilog in the place of a module.

use std::path::Path;

use heddle_gpu::{Config, InputError, Replacement};
use heddle_hdl::Design;
use serde_json::{Value, json};

use super::modules;
use super::reply::Reply;

#[derive(clap::Args)]
pub struct Replace {
    /// Put the Verilog in FILE in the place of a module that `heddle modules` lists; may be repeated
    #[arg(long = "replace", value_name = "MODULE=FILE.v", value_parser = replacement)]
    pub replacements: Vec<Replacement>,
}

fn replacement(text: &str) -> Result<Replacement, &'static str> {
    match text.split_once('=') {
        Some((module, path)) if !module.trim().is_empty() && !path.is_empty() => {
            Ok(Replacement::new(module.trim(), path))
        }
        _ => Err("write a module, `=` and a file, like `--replace warp_scheduler=mine.v`"),
    }
}

impl Replace {
    pub fn is_given(&self) -> bool {
        !self.replacements.is_empty()
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.replacements.iter().map(|replacement| &*replacement.path)
    }

    pub fn has(&self, module: &str) -> bool {
        self.replacements.iter().any(|replacement| replacement.module == module)
    }

    /// Refuses to write Verilog into a folder that holds a replacement, which it might overwrite.
    pub fn spare(&self, out: &Path) -> Result<(), InputError> {
        let Ok(folder) = out.canonicalize() else { return Ok(()) };
        let is_there =
            |file: &&Path| file.canonicalize().is_ok_and(|it| it.parent() == Some(&folder));
        self.files().find(is_there).map_or(Ok(()), |file| {
            Err(InputError::in_file(file, "it is in the folder of --out; choose another folder"))
        })
    }

    /// The GPU, with the replacements in it.
    pub fn gpu(&self, config: &Config) -> Result<Design, InputError> {
        heddle_synth::replace(&heddle_gpu::design(config)?, &self.replacements)
    }

    /// The same for a simulation, which also checks their protocols.
    pub fn monitored(&self, config: &Config) -> Result<Design, InputError> {
        heddle_gpu::design_with(config, &self.replacements)
    }

    /// That GPU, or one of its modules.
    pub fn module(&self, config: &Config, name: Option<&str>) -> Result<Design, InputError> {
        let gpu = self.gpu(config)?;
        name.map_or_else(|| Ok(gpu.clone()), |name| self.extract(&gpu, name))
    }

    /// A module of that GPU, which must hold every replacement.
    pub fn extract(&self, gpu: &Design, name: &str) -> Result<Design, InputError> {
        let design = modules::extract(gpu, name)?;
        if design.foreign().len() < self.replacements.len() {
            let message = format!("--replace names a module that is not part of `{name}`");
            return Err(InputError::new(message));
        }
        Ok(design)
    }

    /// Says which instances were replaced, since a module may have other sizes that were not.
    pub fn report(&self, config: &Config, reply: &mut Reply) -> Result<(), InputError> {
        if !self.is_given() {
            return Ok(());
        }
        let gpu = heddle_gpu::design(config)?;
        let (mut text, mut list) = (String::new(), Vec::<Value>::new());
        for Replacement { module, path, .. } in &self.replacements {
            let instances = gpu.instances_of(module);
            let place = modules::place(&instances);
            text += &format!("{} replaces {module}, {place}\n", path.display());
            let file = path.to_string_lossy();
            list.push(json!({ "module": module, "file": file, "instances": instances }));
        }
        reply.preface(&text, "replaced", list.into());
        Ok(())
    }
}

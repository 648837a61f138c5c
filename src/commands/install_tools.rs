//! `heddle install-tools`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_gpu::InputError;
use heddle_runtime::tools::{Package, install};
use serde_json::json;

use super::reply::Reply;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to install; by default, all of them
    #[arg(value_name = "TOOL", value_parser = package())]
    packages: Vec<Package>,
}

fn package() -> impl TypedValueParser<Value = Package> {
    let all = || Package::ALL.iter().copied();
    PossibleValuesParser::new(all().map(Package::name))
        .map(move |name| all().find(|package| package.name() == name).expect("clap has checked it"))
}

pub fn run(Arguments { packages }: &Arguments) -> Result<Reply, InputError> {
    let packages = if packages.is_empty() { Package::ALL } else { packages };
    let folders = install(packages, &mut |step| Reply::say(&format!("{step}\n")))?;
    let (mut text, mut installed) = (String::new(), json!({}));
    for (package, folder) in packages.iter().zip(folders) {
        text += &format!("{} is in {}\n", package.name(), folder.display());
        installed[package.name()] = json!(folder.to_string_lossy());
    }
    Ok(Reply::new(text, json!({ "installed": installed })))
}

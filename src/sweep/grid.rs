//! From jobs and axes to the rows of a sweep, and the tasks that fill them.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use heddle_synth::Tool;
use heddle_verif::store::Key;

use super::folder::{Plan, Row};
use super::task::{Task, Work, sources};
use super::{Measured, Runnable, Sweep, Workload};
use crate::{Config, InputError, Replacement};

const MOST_ROWS: usize = 10_000;

/// A key of the configuration, and the values to try. It is parsed from text such as `lanes=8,16`.
#[derive(Clone)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = "write a key, `=` and its values, like `lanes=8,16`";
        let (key, list) = text.split_once('=').ok_or(advice)?;
        let mut values: Vec<String> = Vec::new();
        for value in list.split(',').map(str::trim).filter(|value| !value.is_empty()) {
            Config::fermi().set(key, value).map_err(|error| error.message)?;
            if values.iter().any(|earlier| earlier == value) {
                return Err(format!("it has `{value}` twice"));
            }
            values.push(value.into());
        }
        if values.is_empty() {
            Err(advice.into())
        } else {
            Ok(Self { key: key.trim().into(), values })
        }
    }
}

/// Machines that have the same Verilog have the same area, under the same Yosys.
fn area_key(build: &Key, config: &Config, measured: Measured) -> Result<Key, InputError> {
    let yosys = Tool::Yosys.search().map_err(|error| InputError::new(error.to_string()))?;
    Ok(build.with((&yosys.version, sources(measured, config)?.files)))
}

/// Every choice of a value from each axis. The last changes fastest.
fn combinations(axes: &[Axis]) -> Vec<Vec<String>> {
    axes.iter().fold(vec![Vec::new()], |rows, axis| {
        let longer =
            |row: &Vec<String>, value: &String| [row, std::slice::from_ref(value)].concat();
        rows.iter().flat_map(|row| axis.values.iter().map(move |it| longer(row, it))).collect()
    })
}

pub fn lay_out<'a>(build: Key, sweep: &Sweep<'a>) -> Result<(Plan, Vec<Task<'a>>), InputError> {
    let &Sweep { workloads, axes, replacements, area, max_cycles, .. } = sweep;
    let keys: Vec<_> = axes.iter().map(|axis| axis.key.clone()).collect();
    if let Some((_, key)) = keys.iter().enumerate().find(|(at, key)| keys[..*at].contains(key)) {
        return Err(InputError::new(format!(
            "`{key}` is varied twice; give all its values to one --vary"
        )));
    }
    let count =
        axes.iter().fold(workloads.len(), |count, axis| count.saturating_mul(axis.values.len()));
    if count > MOST_ROWS {
        return Err(InputError::new(format!(
            "that is {count} runs, and a sweep has at most {MOST_ROWS}"
        )));
    }

    let (mut rows, mut tasks, mut known) = (vec![], vec![], HashSet::new());
    let mut add = |key: Key, config: &Config, work| {
        if known.insert(key.clone()) {
            tasks.push(Task { key: key.clone(), config: config.clone(), work });
        }
        key
    };
    let mut verilog = HashMap::new();
    for Workload { name, runnable, base } in workloads {
        // The build, the configuration and the replacements decide the netlist.
        let own_key = build.with((max_cycles, &sweep.choice));
        let own_key = match runnable {
            Runnable::Job(job) => own_key.with(job.content()),
            #[cfg(target_os = "linux")]
            Runnable::Program(program) => own_key.with(program.content()),
        };
        let run_key = |config: &Config| match runnable {
            Runnable::Job(job) => {
                own_key.with((config, job.machine_code(config).map_err(|error| error.to_string())))
            }
            #[cfg(target_os = "linux")]
            Runnable::Program(_) => own_key.with(config),
        };
        for values in combinations(axes) {
            let mut config = base.clone();
            let set = keys.iter().zip(&values).try_for_each(|(key, value)| config.set(key, value));
            let run = set.and_then(|()| config.check()).map_err(|error| error.to_string());
            let run = run.and_then(|()| {
                let verilog = verilog
                    .entry(config.clone())
                    .or_insert_with(|| replaced(&build, &config, replacements));
                Ok(add(run_key(&config).with(verilog.clone()?), &config, Work::Run(runnable)))
            });
            let area = area.filter(|_| run.is_ok()).map(|measured| {
                let key = area_key(&build, &config, measured);
                key.map(|key| add(key, &config, Work::Synthesize(measured)))
            });
            let area = area.transpose()?;
            rows.push(Row { job: name.clone(), values, run, area });
        }
    }
    if let (true, Some(Row { run: Err(why), .. })) = (tasks.is_empty(), rows.first()) {
        return Err(InputError::new(format!("every configuration is impossible: {why}")));
    }
    Ok((Plan::new(build, keys, rows), tasks))
}

/// The key of what replaces modules of a machine, or why that does not fit it.
fn replaced(
    build: &Key,
    config: &Config,
    replacements: &[Replacement],
) -> Result<Option<Key>, String> {
    let key = || {
        let gpu = heddle_synth::replace(&crate::design(config)?, replacements)?;
        Ok(build.with((gpu.replaced(), gpu.foreign())))
    };
    (!replacements.is_empty()).then(key).transpose().map_err(|error: InputError| error.to_string())
}

//! Compares a replacement's ports with those of the module that it replaces.

use heddle_hdl::{Direction, PortInfo};
use heddle_runtime::InputError;

use super::Replacement;
use super::source::Source;
use super::tree::DeclaredPort;

const MOST_INSTANCES_NAMED: usize = 2;

/// Names every port that differs, at the line of the first. `instances` are the module's.
pub(super) fn check(
    Replacement { module, path, .. }: &Replacement,
    source: &Source,
    wanted: &[PortInfo],
    instances: &[String],
) -> Result<(), InputError> {
    let mut problems = Vec::new();
    for port in wanted {
        match source.ports.iter().find(|found| found.name == port.name) {
            Some(found) => problems.extend(difference(found, port).map(|it| (found.line, it))),
            None => {
                let (name, kind) = (&port.name, describe(port.direction));
                let problem = format!("`{name}` is missing: {kind} of {}", bits(port.width));
                problems.push((source.line, problem));
            }
        }
    }
    for found in source.ports.iter().filter(|it| wanted.iter().all(|port| port.name != it.name)) {
        problems
            .push((found.line, format!("`{}` is extra: nothing would connect to it", found.name)));
    }
    let Some(&(line, _)) = problems.first() else { return Ok(()) };

    let place = match instances {
        [only] if only.is_empty() => String::new(),
        few if few.len() <= MOST_INSTANCES_NAMED => format!(" ({})", few.join(", ")),
        many => format!(" ({} and {} more)", many[0], many.len() - 1),
    };
    let list: String = problems.iter().map(|(_, problem)| format!("\n  {problem}")).collect();
    let mut error = InputError::in_file(
        path,
        format!(
            "`{}` does not have the ports of `{module}`{place}:{list}\n\
             widths depend on --config and --set; `heddle export --module {module} --stub` writes \
             the right ports",
            source.top
        ),
    );
    error.line = line;
    Err(error)
}

fn difference(found: &DeclaredPort, wanted: &PortInfo) -> Option<String> {
    let (is, must_be) = match (found.direction, found.width) {
        (direction, _) if direction != Some(wanted.direction) => {
            (direction.map_or("an inout", describe).into(), describe(wanted.direction).into())
        }
        (_, Some(width)) if width == wanted.width => return None,
        (_, Some(width)) => (format!("{} wide", bits(width)), wanted.width.to_string()),
        (_, None) => ("not a packed vector".into(), format!("one of {}", bits(wanted.width))),
    };
    Some(format!("`{}` is {is}, but must be {must_be}", found.name))
}

fn describe(direction: Direction) -> &'static str {
    match direction {
        Direction::Input => "an input",
        Direction::Output => "an output",
    }
}

fn bits(count: usize) -> String {
    format!("{count} bit{}", if count == 1 { "" } else { "s" })
}

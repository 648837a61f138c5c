//! Adds a monitor to a module: assertions about its ports, with state of their own.

use super::{Design, Instance, Source};
use crate::Error;

/// The name of the monitor's instance.
const INSTANCE: &str = "protocol";

impl Design {
    /// The design with a copy of `monitor` in each instance of a module, named as [`Design::modules`] does. Each
    /// input of the monitor sees the module's port of that name.
    ///
    /// # Panics
    /// If the monitor has memories or instances of its own.
    pub fn watch(&self, module: &str, monitor: &Design) -> Result<Design, Error> {
        let named = self.named_definitions();
        let unknown =
            || Error::unknown_name("module", module, named.iter().map(|(_, it)| it.clone()));
        let &(index, _) = named.iter().find(|(_, it)| it == module).ok_or_else(unknown)?;
        let mut added = monitor.definitions[monitor.top].clone();
        assert!(
            added.instances.is_empty() && added.memories.is_empty(),
            "a monitor is one plain module"
        );
        added.name = format!("{module}_{INSTANCE}");

        // The monitor goes first, since it must come before its parent.
        let (mut definitions, mut sources) = (self.definitions.to_vec(), self.sources.to_vec());
        definitions.iter_mut().flat_map(|it| &mut it.instances).for_each(|it| it.definition += 1);
        let watched = &mut definitions[index];
        let ports = || watched.inputs.iter().chain(&watched.outputs);
        let inputs = added.inputs.iter().map(|input| {
            let unknown =
                || Error::unknown_name("port", &input.name, ports().map(|it| it.name.clone()));
            ports().find(|port| port.name == input.name).map(|port| port.node).ok_or_else(unknown)
        });
        let inputs = inputs.collect::<Result<_, _>>()?;
        watched.instances.push(Instance { name: INSTANCE.to_owned(), definition: 0, inputs });
        sources[index].instances.push(Default::default());
        sources.insert(0, Source::unknown(&added));
        definitions.insert(0, added);
        let (definitions, sources) = (definitions.into(), sources.into());
        Ok(Design { definitions, sources, scopes: self.scopes.clone(), top: self.top + 1 })
    }
}

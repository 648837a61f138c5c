//! Instances that are alike, of which only the first is described.

use super::context::{Builder, with_builder};
use super::{CallSite, Module, require};
use crate::Error;

/// Saves describing a large module again for each of its instances. `T` is what the module sends out.
pub struct Twins<T> {
    first: Option<(usize, T)>,
}

impl<T> Default for Twins<T> {
    fn default() -> Self {
        Self { first: None }
    }
}

impl<T: Clone> Twins<T> {
    /// Calls `inside` to describe `instance`, if that is the first. Any other becomes the same hardware as the
    /// first, and must be given the same ports. The result is for its output ports, and for nothing else.
    #[track_caller]
    pub fn describe(&mut self, instance: &Module, inside: impl FnOnce() -> T) -> T {
        let (draft, _) = instance.resolve("");
        let Some((first, outputs)) = &self.first else {
            return self.first.insert((draft, inside())).1.clone();
        };
        let line = CallSite::line();
        with_builder(|builder| {
            let [first_parent, parent] =
                [*first, draft].map(|it| builder.drafts[it].parent.map(|it| it.0));
            require!(
                draft > *first && parent == first_parent,
                "twins must be children of one module"
            );
            builder.drafts[draft].twin_of = Some((*first, line));
        });
        outputs.clone()
    }
}

impl Module {
    pub(crate) fn is_twin(&self) -> bool {
        let (draft, _) = self.resolve("");
        with_builder(|builder| builder.drafts[draft].twin_of.is_some())
    }
}

impl Builder {
    /// The draft that describes what this one is.
    pub(super) fn original(&self, draft: usize) -> usize {
        self.drafts[draft].twin_of.map_or(draft, |(first, _)| first)
    }

    /// Checks that a twin has the ports of its original, and nothing else.
    pub(super) fn check_twin(&self, index: usize) -> Result<(), Error> {
        let twin = &self.drafts[index];
        let Some((first, line)) = twin.twin_of else { return Ok(()) };
        let [own, original] = [twin, &self.drafts[first]].map(|draft| {
            let ports = draft.inputs.iter().chain(&draft.outputs);
            (
                draft.inputs.len(),
                Vec::from_iter(ports.map(|it| (&it.name, draft.graph[it.node].width))),
            )
        });
        let is_empty =
            twin.registers.is_empty() && twin.memories.is_empty() && twin.children.is_empty();
        if own == original && is_empty && twin.checks.is_empty() {
            return Ok(());
        }
        let [twin, first] = [index, first].map(|it| self.path(it));
        let message = format!(
            "`{twin}` is a twin of `{first}`, so it must have the same ports, and no logic of its own"
        );
        Err(Error::Misuse { line, message })
    }
}

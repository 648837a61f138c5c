//! Bundles: Rust values made of signals, which travel, switch and are stored as one.

use std::fmt;

use super::{Bits, CallSite, require};

/// Where a leaf lies in its bundle. It displays as the leaf's name, such as `request_data_3`.
#[derive(Clone, Copy, Debug)]
pub struct LeafPath<'a> {
    parent: Option<&'a LeafPath<'a>>,
    step: Step<'a>,
    doc: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum Step<'a> {
    Field(&'a str),
    Index(usize),
    /// A position in a tuple.
    Member(usize),
}

impl<'a> LeafPath<'a> {
    pub(super) fn root(name: &'a str) -> Self {
        LeafPath { parent: None, step: Step::Field(name), doc: "" }
    }

    /// The path of a named field below this one.
    pub fn field(&'a self, name: &'a str) -> Self {
        self.documented_field(name, "")
    }

    /// The same, for a field with a comment, which ports and registers show in the Verilog.
    pub fn documented_field(&'a self, name: &'a str, doc: &'static str) -> Self {
        LeafPath { parent: Some(self), step: Step::Field(name), doc }
    }

    /// The path of a numbered element below this one.
    pub fn index(&'a self, index: usize) -> Self {
        LeafPath { parent: Some(self), step: Step::Index(index), doc: "" }
    }

    fn member(&'a self, position: usize) -> Self {
        LeafPath { parent: Some(self), step: Step::Member(position), doc: "" }
    }

    /// The paths from this one up to the root.
    fn upwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |path| path.parent)
    }

    /// The comments of the fields that lead here, the outermost first.
    pub(super) fn docs(&self) -> Vec<&'static str> {
        let mut docs = Vec::from_iter(self.upwards().map(|it| it.doc).filter(|it| !it.is_empty()));
        docs.reverse();
        docs
    }

    /// The first step that has a name.
    pub(super) fn outermost(&self) -> String {
        self.upwards().filter(|it| !it.is_empty()).last().unwrap_or(self).to_string()
    }

    pub(super) fn is_in_tuple(&self) -> bool {
        self.upwards().any(|path| matches!(path.step, Step::Member(_)))
    }

    /// Appends `_step` for each step below the root, but for those into tuples, which say nothing.
    pub(super) fn write_suffix(&self, text: &mut String) {
        let Some(parent) = self.parent else { return };
        parent.write_suffix(text);
        match self.step {
            Step::Field(name) => text.extend(["_", name]),
            Step::Index(index) => text.extend(["_", &index.to_string()]),
            Step::Member(_) => {}
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self.step, Step::Field("")) && self.parent.is_none_or(LeafPath::is_empty)
    }
}

impl fmt::Display for LeafPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(parent) = self.parent.filter(|parent| !parent.is_empty()) {
            write!(f, "{parent}_")?;
        }
        match self.step {
            Step::Field(name) => f.write_str(name),
            Step::Index(index) | Step::Member(index) => write!(f, "{index}"),
        }
    }
}

/// Gives the replacement for each leaf of a bundle.
pub type LeafVisitor<'a> = dyn FnMut(&LeafPath<'_>, Bits) -> Bits + 'a;

/// A value made of signals, its *leaves*. Derive it for a struct with named fields, or a newtype.
///
/// Widths are run-time values, so a bundle also serves as the *shape* of others like it.
#[diagnostic::on_unimplemented(
    note = "under `#[hardware]`, a `let` whose type Rust only learns later must be given its type"
)]
pub trait Bundle: Clone {
    /// The same structure with each leaf replaced, visited in a fixed order.
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self;

    /// The leaves, in order.
    fn leaves(&self) -> Vec<Bits> {
        let mut leaves = Vec::new();
        self.map_leaves(&LeafPath::root(""), &mut |_, leaf| {
            leaves.push(leaf);
            leaf
        });
        leaves
    }

    /// Zeros of the same shape.
    fn zeroed(&self) -> Self {
        self.map_leaves(&LeafPath::root(""), &mut |_, leaf| Bits::zero(leaf.width()))
    }

    /// The total width of the leaves.
    fn bit_count(&self) -> usize {
        self.leaves().iter().map(|leaf| leaf.width()).sum()
    }

    /// The leaves packed together, the first lowest.
    #[track_caller]
    fn to_bits(&self) -> Bits {
        Bits::pack(self.leaves())
    }

    /// Unpacks `bits` into this shape: the inverse of [`to_bits`](Bundle::to_bits).
    #[track_caller]
    fn with_bits(&self, bits: Bits) -> Self {
        let _site = CallSite::enter();
        let (needed, given) = (self.bit_count(), bits.width());
        require!(needed == given, "the shape has {needed} bits, but {given} were given");
        let mut end = 0;
        self.map_leaves(&LeafPath::root(""), &mut |_, leaf| {
            end += leaf.width();
            bits.slice(end - leaf.width()..end)
        })
    }
}

/// The leaves of `value`, which must have the shape of `shape`, called `name` in messages.
pub(super) fn matching_leaves<T: Bundle>(name: &str, shape: &T, value: &T) -> Vec<Bits> {
    let leaves = value.leaves();
    let mut count = 0;
    shape.map_leaves(&LeafPath::root(name), &mut |path, expected| {
        if let Some(given) = leaves.get(count) {
            let (expected, given) = (expected.width(), given.width());
            require!(expected == given, "`{path}` is {expected} bits wide, but is given {given}");
        }
        count += 1;
        expected
    });
    require!(count == leaves.len(), "`{name}` has {count} signals, but is given {}", leaves.len());
    leaves
}

/// `shape` with each leaf replaced by what `make` gives for its position and its old value.
pub(super) fn map_numbered<T: Bundle>(shape: &T, mut make: impl FnMut(usize, Bits) -> Bits) -> T {
    let mut count = 0;
    shape.map_leaves(&LeafPath::root(""), &mut |_, leaf| {
        count += 1;
        make(count - 1, leaf)
    })
}

impl Bundle for Bits {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        let leaf = visit(path, *self);
        Bits { labels: leaf.labels.or(self.labels), ..leaf }
    }
}

impl<T: Bundle> Bundle for Vec<T> {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        self.iter().enumerate().map(|(i, item)| item.map_leaves(&path.index(i), visit)).collect()
    }
}

impl<T: Bundle, const N: usize> Bundle for [T; N] {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        std::array::from_fn(|i| self[i].map_leaves(&path.index(i), visit))
    }
}

/// `None` is hardware that the configuration leaves out.
impl<T: Bundle> Bundle for Option<T> {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        self.as_ref().map(|item| item.map_leaves(path, visit))
    }
}

impl Bundle for () {
    fn map_leaves(&self, _: &LeafPath<'_>, _: &mut LeafVisitor<'_>) -> Self {}
}

impl<A: Bundle, B: Bundle> Bundle for (A, B) {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        (self.0.map_leaves(&path.member(0), visit), self.1.map_leaves(&path.member(1), visit))
    }
}

impl<A: Bundle, B: Bundle, C: Bundle> Bundle for (A, B, C) {
    fn map_leaves(&self, path: &LeafPath<'_>, visit: &mut LeafVisitor<'_>) -> Self {
        (
            self.0.map_leaves(&path.member(0), visit),
            self.1.map_leaves(&path.member(1), visit),
            self.2.map_leaves(&path.member(2), visit),
        )
    }
}

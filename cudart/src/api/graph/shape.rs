//! A graph's nodes and edges, as a program lists and changes them.

use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;

use super::{Action, Graph};
use crate::api::work::Work;
use crate::api::{Called, Code, Runtime, require};
use crate::host::Arguments;

/// By `cudaGraphNodeType`.
const KINDS: [&str; 12] = [
    "kernel", "memcpy", "memset", "host", "graph", "empty", "wait", "record", "", "", "malloc",
    "free",
];

fn dot(graph: &Graph) -> String {
    let mut text = String::from("digraph dot {\n");
    for (handle, node) in &graph.nodes {
        // A kernel's name is one of PTX's, which needs no escapes.
        let label = match &node.action {
            Action::Work(Work::Launch(launch)) => &launch.name,
            action => KINDS[action.kind() as usize],
        };
        _ = writeln!(text, "\"{handle:x}\" [label=\"{label}\"];");
    }
    graph.edges().for_each(|(from, to)| _ = writeln!(text, "\"{from:x}\" -> \"{to:x}\";"));
    text + "}\n"
}

impl Runtime<'_, '_> {
    /// Answers a call that lists things. Each array that is not null has room for as many as `count` leads to, and is
    /// filled up with zeros. With no arrays, the call only counts.
    fn list(&self, arrays: &[(u64, Vec<u64>)], count: u64) -> Called {
        let (mut listed, mut wanted) =
            (arrays[0].1.len() as u64, arrays.iter().filter(|it| it.0 != 0).peekable());
        if wanted.peek().is_some() {
            let room = self.host.read_long(count)?;
            require(room < 1 << 24)?;
            for (out, values) in wanted {
                let padded = values.iter().copied().chain(std::iter::repeat(0)).take(room as usize);
                self.host.write_longs(*out, &Vec::from_iter(padded))?;
            }
            listed = listed.min(room);
        }
        self.host.write_long(count, listed)
    }

    fn change_edges(&mut self, graph: u64, [from, to]: [u64; 2], count: u64, adds: bool) -> Called {
        let edges = Vec::from_iter(
            self.host.read_longs(from, count)?.into_iter().zip(self.host.read_longs(to, count)?),
        );
        for &(from, to) in &edges {
            self.check_members(graph, &[from, to])?;
            require(self.node(to)?.after.contains(&from) != adds)?;
        }
        for (from, to) in edges {
            let after = &mut self.node(to)?.after;
            after.retain(|&earlier| earlier != from);
            after.extend(adds.then_some(from));
        }
        Ok(())
    }

    fn destroy_node(&mut self, handle: u64) -> Called {
        let graph = self.owner(handle)?;
        self.check_members(graph, &[handle])?;
        self.context.graphs.owners.remove(&handle);
        let nodes = &mut self.graph(graph)?.nodes;
        nodes.values_mut().for_each(|node| node.after.retain(|&earlier| earlier != handle));
        nodes.remove(&handle).into_iter().for_each(|node| self.drop_action(node.action));
        Ok(())
    }

    pub(super) fn shape_call(
        &mut self,
        name: &str,
        revision: u32,
        [a, b, c, d, e, ..]: Arguments,
    ) -> Called {
        let has_data = self.has_edge_data(revision, 2);
        let (of_node, of_graph) = if has_data { ((c, d), (d, e)) } else { ((0, c), (0, d)) };
        match name {
            "GetNodes" | "GetRootNodes" => {
                let nodes = self
                    .graph(a)?
                    .nodes
                    .iter()
                    .filter(|it| name == "GetNodes" || it.1.after.is_empty());
                let nodes = Vec::from_iter(nodes.map(|it| *it.0));
                self.list(&[(b, nodes)], c)
            }
            "GetEdges" => {
                let (from, to) = self.graph(a)?.edges().unzip();
                self.list(&[(b, from), (c, to), (of_graph.0, Vec::new())], of_graph.1)
            }
            "NodeGetDependencies" => {
                let after = self.node(a)?.after.clone();
                self.list(&[(b, after), (of_node.0, Vec::new())], of_node.1)
            }
            "NodeGetDependentNodes" => {
                let edges = self.graph(self.owner(a)?)?.edges();
                let followers = edges.filter(|edge| edge.0 == a).map(|edge| edge.1).collect();
                self.list(&[(b, followers), (of_node.0, Vec::new())], of_node.1)
            }
            "AddDependencies" | "RemoveDependencies" => {
                self.change_edges(a, [b, c], of_graph.1, name.starts_with("Add"))
            }
            "NodeGetType" => {
                self.node(a).map(|it| it.action.kind()).and_then(|it| self.host.write_int(b, it))
            }
            "NodeGetContainingGraph" => self.host.write_long(b, self.owner(a)?),
            "DestroyNode" => self.destroy_node(a),
            "DebugDotPrint" => {
                let path = self
                    .lasting
                    .folder
                    .join("cwd")
                    .join(std::ffi::OsString::from_vec(self.host.read_text(b)?));
                std::fs::write(path, dot(self.graph(a)?)).map_err(|_| Code::OPERATING_SYSTEM)
            }
            _ => Err(Code::NO_SUCH_CALL),
        }
    }
}

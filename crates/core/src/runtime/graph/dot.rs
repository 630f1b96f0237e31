//! A graph in Graphviz's language.

use std::fmt::{self, Write};

use super::{Action, Graph, Node};
use hipstate_format::{Escaped, demangle};

impl Graph {
    /// Its nodes and edges in Graphviz's DOT language. A child graph is a cluster.
    pub fn to_dot(&self) -> String {
        let mut text = String::from("digraph dot {\n");
        self.write_dot(&mut text).expect("a string takes anything");
        text + "}\n"
    }

    fn write_dot(&self, text: &mut String) -> fmt::Result {
        let contents = self.0.contents.lock();
        let name = |node: &Node| format!("\"node_{:x}\"", node.0);
        for (node, vertex) in &contents.vertices {
            let label = Escaped(&label(&vertex.operation.action)).to_string();
            let label = label.replace('\\', r"\\").replace('"', "\\\"");
            writeln!(text, "{} [shape=box, label=\"{}\\n{label}\"];", name(node), node.index())?;
            for dependent in &vertex.dependents {
                writeln!(text, "{} -> {};", name(node), name(dependent))?;
            }
            if let Action::Child(child) = &vertex.operation.action {
                let (id, index) = (child.id(), node.index());
                writeln!(text, "subgraph cluster_{id:x} {{\nlabel=\"the graph of node {index}\";")?;
                child.write_dot(text)?;
                text.push_str("}\n");
            }
        }
        Ok(())
    }
}

/// The words in capitals are those of AMD's and NVIDIA's output, which scripts look for.
fn label(action: &Action) -> String {
    match action {
        Action::Empty => "EMPTY".into(),
        Action::Launch(launch) => {
            let (shape, name) = (&launch.shape, demangle(launch.kernel.name()));
            let grid =
                [0, 1, 2].map(|axis| shape.grid[axis].div_ceil(shape.workgroup[axis].into()));
            let (workgroup, shared) = (shape.workgroup, shape.dynamic_shared_memory);
            format!("KERNEL {name} <<<{grid:?}, {workgroup:?}, {shared}>>>")
        }
        Action::Copy { spans: [to, from], extent, .. } => {
            format!("MEMCPY {} bytes from {:#x} to {:#x}", extent.bytes(), from.address, to.address)
        }
        Action::BufferCopy(_) => "MEMCPY".into(),
        Action::Fill { to, extent, .. } => {
            format!("MEMSET {} bytes at {:#x}", extent.bytes(), to.address)
        }
        Action::HostCall(_) => "HOST".into(),
        Action::Child(_) => "GRAPH".into(),
        Action::Record(_) => "EVENT_RECORD".into(),
        Action::Wait(_) => "EVENT_WAIT".into(),
        Action::Values(operations) => format!("BATCH_MEM_OP of {}", operations.len()),
        Action::Allocate(it) => {
            format!("MEM_ALLOC {} bytes at {:#x}", it.memory.size, it.memory.address.get())
        }
        Action::Free(it) => format!("MEM_FREE {:#x}", it.memory.address.get()),
    }
}

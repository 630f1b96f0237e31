//! What the page asks of one code object: its functions, graphs, ELF tables and NVIDIA's own views.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::catalog::Catalog;
use super::http::{Failure, Reply, Request};
use hipstate_format::Content;
use hipstate_format::anatomy::Anatomy;
use hipstate_inspect::disasm::{
    self, Form, Function, Options, Rendered, Style, Wanted, nvdisasm, tools,
};
use hipstate_inspect::json;

/// An output of one of NVIDIA's tools. Only the flags in this table ever reach a command line.
#[derive(Serialize)]
struct View {
    id: &'static str,
    title: &'static str,
    tool: &'static str,
    flags: &'static [&'static str],
    /// Flags that the user may add, with their titles.
    options: &'static [(&'static str, &'static str)],
}

const LISTING: &[(&str, &str)] = &[
    ("-c", "Code only"),
    ("-hex", "Encodings"),
    ("-g", "Line info"),
    ("-gi", "Inline frames"),
    ("-gp", "PTX lines"),
    ("-plr", "Life ranges"),
    ("-sf", "Separate functions"),
    ("-sort", "Sort sections"),
    ("-ndf", "No dataflow"),
    ("-novliw", "No VLIW"),
];
const SORTED: &[(&str, &str)] = &[("-sort", "Sort functions")];
const OFFSETS: &[(&str, &str)] = &[("-poff", "Offsets"), ("-g", "Line info")];

#[rustfmt::skip]
const VIEWS: &[View] = &[
    View { id: "listing", title: "Listing", tool: "nvdisasm", flags: &[], options: LISTING },
    View { id: "raw", title: "Raw", tool: "nvdisasm", flags: &["-raw"], options: &[("-hex", "Encodings")] },
    View { id: "json", title: "JSON", tool: "nvdisasm", flags: &["-json"], options: &[] },
    View { id: "blocks", title: "DOT, by block", tool: "nvdisasm", flags: &["-bbcfg"], options: OFFSETS },
    View { id: "hyperblocks", title: "DOT, by hyperblock", tool: "nvdisasm", flags: &["-cfg"], options: OFFSETS },
    View { id: "sass", title: "SASS", tool: "cuobjdump", flags: &["-sass"], options: SORTED },
    View { id: "resources", title: "Resource usage", tool: "cuobjdump", flags: &["-res-usage"], options: &[] },
    View { id: "elf", title: "ELF", tool: "cuobjdump", flags: &["-elf"], options: &[] },
    View { id: "symbols", title: "Symbols", tool: "cuobjdump", flags: &["-symbols"], options: &[] },
];

pub(super) fn tools() -> Result<Reply, Failure> {
    Reply::json(&json!({"installed": tools::installed(), "views": VIEWS}))
}

pub(super) fn answer(
    catalog: &Catalog,
    route: &str,
    request: &Request<'_>,
) -> Result<Reply, Failure> {
    let index = catalog.table.find(request.text("object"), request.text("name"));
    let index = index.map_err(|cause| Failure(404, cause))?;
    if route == "object" {
        return Reply::json(&index);
    }
    let code = catalog.code(index)?;
    let function = || function(catalog, index, &code, request.text("name"), request.flag("live"));
    match route {
        "download" => Ok(Reply::download(&catalog.table.labels[index].file_name, &code)),
        "sections" => Reply::json(&Anatomy::parse(&code)?.sections()),
        "symbols" => Ok(Reply::encoded(json::of_symbols(&Anatomy::parse(&code)?.symbols()?)?)),
        "metadata" => Ok(Reply::text(Anatomy::parse(&code)?.metadata()?)),
        "ptx" => disasm::ptx_text(&code).map(Reply::text).ok_or_else(|| Failure::absent("PTX")),
        "tool" => run_tool(&code, request),
        "function" => Ok(Reply::encoded(function()?.json())),
        "svg" | "dot" => {
            if let Content::Cubin { .. } = Content::of(&code) {
                nvdisasm::choose(&code)?.1.map_or(Ok(()), Err)?;
            }
            let style = if request.flag("full") { Style::Full } else { Style::Compact };
            let (function, target) =
                (function()?.bare(), &catalog.table.report.code_objects[index].target);
            Ok(match route {
                "dot" => Reply::text(function.dot(target, style)),
                _ => Reply::new("image/svg+xml", disasm::svg(&[function.draw(target, style)?])),
            })
        }
        _ => Err(Failure::absent("route")),
    }
}

fn function(
    catalog: &Catalog,
    index: usize,
    code: &[u8],
    name: &str,
    live: bool,
) -> Result<Arc<Function>, Failure> {
    catalog.functions.get((index, name.into(), live), || {
        let mut found = None;
        let options = Options { encoding: true, lines: true, live, graph: false };
        disasm::disassemble::<Failure>(
            code,
            Wanted::Named(name),
            options,
            Form::Whole,
            |it, _| {
                if let Rendered::Whole(function) = it {
                    found.get_or_insert(*function);
                }
                Ok(())
            },
        )?;
        found.ok_or_else(|| Failure::absent("function in this code object"))
    })
}

fn run_tool(cubin: &[u8], request: &Request<'_>) -> Result<Reply, Failure> {
    let view = VIEWS.iter().find(|view| view.id == request.text("output"));
    let view = view.filter(|_| matches!(Content::of(cubin), Content::Cubin { .. }));
    let view = view.ok_or_else(|| Failure::absent("view of this code object"))?;
    let mut arguments: Vec<String> = view.flags.iter().map(|&flag| flag.into()).collect();
    for asked in request.text("options").split_terminator(',') {
        let option = view.options.iter().find(|(flag, _)| *flag == asked);
        arguments.push(
            option.ok_or_else(|| Failure(400, "this view has no such option".into()))?.0.into(),
        );
    }
    let tool = if view.tool == "nvdisasm" {
        if request.flag("q") {
            let restriction = nvdisasm::restriction(cubin, Wanted::Matching(request.text("q")))?;
            arguments
                .extend(restriction.ok_or_else(|| Failure(404, "no function matches".into()))?);
        }
        nvdisasm::choose(cubin)?.0
    } else {
        tools::newest(view.tool)?
    };
    let helper = if view.id == "sass" { nvdisasm::choose(cubin)?.0 } else { tool };
    let text = tool.run_beside(helper, &arguments, cubin)?;
    let command = format!("{tool} {}", arguments.join(" "));
    let (command, text) = (json::of_text(&command)?, json::of_text(&text)?);
    Ok(Reply::encoded([&b"{\"command\":"[..], &command, b",\"text\":", &text, b"}"].concat()))
}

//! What the page asks for. Files and code objects go by names that outlast a rebuild and a restart,
//! and a request that names the `build` which the page shows is refused once that is out of date.

use serde_json::json;

use super::code;
use super::files::{Files, UPLOAD_BYTES};
use super::http::{Failure, Reply, Request};
use hipstate_format::FormatError;
use hipstate_inspect::json;
use hipstate_inspect::table::Search;

pub(super) fn answer(
    files: &Files,
    route: &str,
    request: &mut Request<'_>,
) -> Result<Reply, Failure> {
    match (request.method.as_str(), route) {
        ("GET", "files") => {
            return Reply::json(&json!({"files": files.list(), "upload_bytes": UPLOAD_BYTES}));
        }
        ("GET", "tools") => return code::tools(),
        ("POST", "files") => {
            let length = request.header("content-length").and_then(|text| text.parse().ok());
            let length = length.ok_or_else(|| Failure(411, "an upload needs its length".into()))?;
            let name = request.text("name").chars().take(256).collect();
            return Reply::json(&json!({"id": files.upload(name, length, &mut request.body)?}));
        }
        ("GET", _) => {}
        _ => return Err(Failure(405, "this method is not allowed here".into())),
    }

    let file = files.find(request.text("file"))?;
    let catalog = files.open(&file, request.text("build"))?;
    let bad_target = |cause: FormatError| Failure(400, cause.to_string());
    match route {
        "report" => Ok(Reply::encoded(catalog.table.summary_json()?)),
        "compat" => {
            let gpu = request.text("target").parse().map_err(bad_target)?;
            Ok(Reply::encoded(json::of_compatibility(&files.compatibility(&file, gpu)?)?))
        }
        "kernels" => {
            let search = Search {
                words: request.text("q"),
                target: request.text("target"),
                sort: request.text("sort"),
                descending: request.flag("descending"),
                page: request.parsed("page").unwrap_or(0),
            };
            Ok(Reply::encoded(catalog.table.search(&search).map_err(bad_target)?.json()?))
        }
        "kernel" => {
            Ok(Reply::encoded(json::of_kernels(&catalog.table.named(request.text("name")))?))
        }
        _ => code::answer(&catalog, route, request),
    }
}

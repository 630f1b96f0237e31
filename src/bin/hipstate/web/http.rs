//! One HTTP request and its reply, on a connection that then closes.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;

use hipstate_format::FormatError;
use hipstate_inspect::{disasm, json, walk};

/// Enough for the longest name that is demangled, with every byte escaped.
const HEAD_BYTES: usize = 128 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

const HEADERS: &str = "Connection: close\r\n\
    Cache-Control: no-store\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n";

pub(super) struct Request<'a> {
    pub(super) method: String,
    pub(super) path: String,
    query: HashMap<String, String>,
    headers: HashMap<String, String>,
    /// All that follows the head.
    pub(super) body: io::Chain<io::Cursor<Vec<u8>>, &'a TcpStream>,
}

pub(super) struct Reply {
    kind: &'static str,
    /// The name to save it under, which is safe in a header.
    file_name: Option<String>,
    body: Vec<u8>,
}

/// A status, and a sentence for the user.
#[derive(Clone, Debug)]
pub(super) struct Failure(pub(super) u16, pub(super) String);

impl Reply {
    pub(super) fn new(kind: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { kind, file_name: None, body: body.into() }
    }

    pub(super) fn download(file_name: &str, body: &[u8]) -> Self {
        Self { file_name: Some(file_name.into()), ..Self::new("application/octet-stream", body) }
    }

    pub(super) fn text(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/plain; charset=utf-8", body)
    }

    pub(super) fn json(value: &impl Serialize) -> Result<Self, Failure> {
        Ok(Self::encoded(json::of(value)?))
    }

    pub(super) fn encoded(json: impl Into<Vec<u8>>) -> Self {
        Self::new("application/json", json)
    }
}

impl Failure {
    pub(super) fn absent(what: &str) -> Self {
        Self(404, format!("there is no such {what}"))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self(500, error.to_string())
    }
}

impl From<FormatError> for Failure {
    fn from(error: FormatError) -> Self {
        Self(422, error.to_string())
    }
}

impl From<walk::Error> for Failure {
    fn from(error: walk::Error) -> Self {
        Self(422, error.to_string())
    }
}

impl From<disasm::Error> for Failure {
    fn from(error: disasm::Error) -> Self {
        Self(422, error.to_string())
    }
}

impl<'a> Request<'a> {
    fn read(mut stream: &'a TcpStream) -> Result<Self, Failure> {
        let (mut bytes, mut chunk) = (Vec::new(), [0; 16 << 10]);
        while bytes.len() < HEAD_BYTES {
            match stream.read(&mut chunk)? {
                0 => return Err(Failure(400, "the request was cut short".into())),
                count => bytes.extend(&chunk[..count]),
            }
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut head = httparse::Request::new(&mut headers);
            let status = head.parse(&bytes).map_err(|cause| Failure(400, cause.to_string()))?;
            let httparse::Status::Complete(length) = status else { continue };

            let mut headers = HashMap::new();
            for header in head.headers.iter() {
                // A repeated header becomes a list, which no check takes for a single value.
                let value = String::from_utf8_lossy(header.value);
                let entry = headers.entry(header.name.to_ascii_lowercase());
                entry
                    .and_modify(|all: &mut String| all.extend([", ", &value]))
                    .or_insert_with(|| value.to_string());
            }
            let target = head.path.unwrap_or_default();
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            return Ok(Self {
                method: head.method.unwrap_or_default().into(),
                path: path.into(),
                query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
                headers,
                body: io::Cursor::new(bytes[length..].to_vec()).chain(stream),
            });
        }
        Err(Failure(431, format!("the request's head is longer than {HEAD_BYTES} bytes")))
    }

    /// `name` is in lower case.
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// A parameter, which is empty if absent.
    pub(super) fn text(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub(super) fn parsed<T: FromStr<Err: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<T, Failure> {
        self.text(name).parse().map_err(|cause| Failure(400, format!("bad {name}: {cause}")))
    }
}

/// What goes wrong with the connection is for the client to report.
pub(super) fn exchange(
    stream: TcpStream,
    answer: impl FnOnce(&mut Request<'_>) -> Result<Reply, Failure>,
) {
    let _ = stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)));
    let result = catch_unwind(AssertUnwindSafe(|| answer(&mut Request::read(&stream)?)))
        .unwrap_or_else(|_| Err(Failure(500, "a bug in hipstate; its terminal has more".into())));
    let (status, Reply { kind, file_name, body }) = result
        .map_or_else(|Failure(status, text)| (status, Reply::text(text)), |reply| (200, reply));
    let length = body.len();
    let saved =
        file_name.map(|it| format!("Content-Disposition: attachment; filename=\"{it}\"\r\n"));
    let saved = saved.unwrap_or_default();
    let head = format!(
        "HTTP/1.1 {status} \r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n{saved}{HEADERS}\r\n"
    );
    let _ = stream.set_nodelay(true);
    if [head.as_bytes(), &body].iter().try_for_each(|part| (&stream).write_all(part)).is_ok() {
        // Closing with input unread would reset the connection, and the reply could be lost.
        let _ = stream.shutdown(Shutdown::Write);
        let _ = io::copy(&mut (&stream).take(1 << 20), &mut io::sink());
    }
}

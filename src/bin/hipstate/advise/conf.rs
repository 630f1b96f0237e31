//! ScopeAdvice's `conf.yaml`, and the file of inputs that it names.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hipstate::inspect::Escaped;
use serde_yaml::{Mapping, Value};

use crate::output::{counted, shown};

const KEYS: [&str; 7] = ["cmd", "args", "input_file", "tests", "kernels", "prolog", "redirect"];
const MAX_CONF_BYTES: u64 = 64 << 10;
const MAX_INPUTS_BYTES: u64 = 16 << 20;

/// What is done with an input's line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feed {
    Prolog,
    Redirect,
    Arguments,
}

pub(super) struct Conf {
    /// Where programs run, and paths start.
    pub folder: PathBuf,
    pub program: OsString,
    pub arguments: Vec<String>,
    pub inputs: Vec<String>,
    pub kernels: Vec<String>,
    pub feed: Feed,
}

impl Conf {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let keys = match serde_yaml::from_str(&text(path, MAX_CONF_BYTES)?)? {
            Value::Mapping(keys) => keys,
            Value::Null => Mapping::new(),
            _ => bail!("it must be a mapping with the keys {}", KEYS.join(", ")),
        };
        for key in keys.keys() {
            let key = scalar(key).context("a key is not a word")?;
            let nearest = KEYS
                .into_iter()
                .min_by_key(|it| strsim::damerau_levenshtein(it, &key.to_lowercase()));
            let nearest = nearest.unwrap_or_default();
            ensure!(key == nearest, "`{}` is not a key; the nearest is `{nearest}`", Escaped(&key));
        }
        let folder = path::absolute(path)?.parent().context("it is in no folder")?.to_owned();

        let command = value(&keys, "cmd", required(scalar))?;
        // A command may be several words, such as an interpreter and its script.
        let mut words = if folder.join(&command).is_file() {
            vec![command]
        } else {
            shell_words(&command).context("`cmd`")?
        };
        ensure!(!words.is_empty(), "`cmd` is empty");
        let (program, beside) = (words.remove(0), |name: &str| folder.join(name));
        let is_local = program.contains('/') || beside(&program).is_file();
        let program = if is_local { beside(&program).into() } else { program.into() };
        words.extend(value(&keys, "args", |value| match value {
            Value::Null => Ok(Vec::new()),
            Value::Sequence(list) => list.iter().map(scalar).collect(),
            text => shell_words(&scalar(text)?),
        })?);

        let mut kernels = value(
            &keys,
            "kernels",
            required(|value| match value {
                Value::Sequence(list) => list.iter().map(scalar).collect(),
                one => Ok(vec![scalar(one)?]),
            }),
        )?;
        let mut seen = std::collections::HashSet::new();
        kernels.retain(|kernel| seen.insert(kernel.clone()));
        ensure!(!kernels.is_empty(), "`kernels` names none");

        let feed = match (value(&keys, "prolog", flag)?, value(&keys, "redirect", flag)?) {
            (true, _) => Feed::Prolog,
            (false, true) => Feed::Redirect,
            (false, false) => Feed::Arguments,
        };
        let count = |value: &Value| {
            scalar(value)?
                .trim()
                .parse()
                .ok()
                .filter(|&count| count > 0)
                .context("it must be a number above 0")
        };
        let tests: usize = value(&keys, "tests", required(count))?;
        let file = folder.join(value(&keys, "input_file", required(scalar))?);
        let lines = text(&file, MAX_INPUTS_BYTES)
            .with_context(|| format!("`input_file`: {}", shown(&file)))?;
        let lines = lines.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        let inputs = Vec::from_iter(lines.take(tests).map(String::from));
        let found = counted(inputs.len(), "input");
        ensure!(inputs.len() == tests, "`tests` is {tests}, but {} has {found}", shown(&file));
        Ok(Self { folder, program, arguments: words, inputs, kernels, feed })
    }
}

/// UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell writes.
fn text(path: &Path, limit: u64) -> Result<String> {
    // Opening a pipe could wait for ever.
    ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is over the limit of {limit} bytes");
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).context("it is not UTF-8")?,
    };
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn value<T>(keys: &Mapping, key: &str, read: impl Fn(&Value) -> Result<T>) -> Result<T> {
    read(keys.get(key).unwrap_or(&Value::Null)).with_context(|| format!("the key `{key}`"))
}

fn required<T>(read: impl Fn(&Value) -> Result<T>) -> impl Fn(&Value) -> Result<T> {
    move |value| if value.is_null() { bail!("it is missing or empty") } else { read(value) }
}

fn scalar(value: &Value) -> Result<String> {
    Ok(match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Bool(flag) => flag.to_string(),
        _ => bail!("a word or a number is needed here"),
    })
}

/// With the spellings of YAML 1.1, which Python reads.
fn flag(value: &Value) -> Result<bool> {
    match if value.is_null() { String::new() } else { scalar(value)?.to_lowercase() }.as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" | "" => Ok(false),
        _ => bail!("it must be true or false"),
    }
}

fn shell_words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).context("a quotation is not closed")
}

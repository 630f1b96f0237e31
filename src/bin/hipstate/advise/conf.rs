//! ScopeAdvice's `conf.yaml`, and the file of inputs that it names.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hipstate::inspect::Escaped;

use super::yaml::{Value, Yaml};
use crate::output::{counted, shown};
use crate::typed::text;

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
        let source = text(path, MAX_CONF_BYTES)?;
        let yaml = Yaml::parse(&source)?;
        let keys = yaml.keys();
        for key in
            keys.with_context(|| format!("it must be a mapping with the keys {}", KEYS.join(", ")))?
        {
            let nearest = KEYS
                .into_iter()
                .min_by_key(|it| strsim::damerau_levenshtein(it, &key.to_lowercase()));
            let nearest = nearest.unwrap_or_default();
            ensure!(key == nearest, "`{}` is not a key; the nearest is `{nearest}`", Escaped(&key));
        }
        let folder = path::absolute(path)?.parent().context("it is in no folder")?.to_owned();

        let command = value(&yaml, "cmd", word)?;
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
        words.extend(value(&yaml, "args", |value| match value {
            Value::Null(_) => Ok(Vec::new()),
            Value::List(list) => Ok(list),
            Value::Word(text) => shell_words(&text),
        })?);

        let mut kernels = value(&yaml, "kernels", |value| match value {
            Value::List(list) => Ok(list),
            one => Ok(vec![word(one)?]),
        })?;
        let mut seen = std::collections::HashSet::new();
        kernels.retain(|kernel| seen.insert(kernel.clone()));
        ensure!(!kernels.is_empty(), "`kernels` names none");

        let feed = match (value(&yaml, "prolog", flag)?, value(&yaml, "redirect", flag)?) {
            (true, _) => Feed::Prolog,
            (false, true) => Feed::Redirect,
            (false, false) => Feed::Arguments,
        };
        let count = |value| {
            word(value)?
                .trim()
                .parse()
                .ok()
                .filter(|&count| count > 0)
                .context("it must be a number above 0")
        };
        let tests: usize = value(&yaml, "tests", count)?;
        let file = folder.join(value(&yaml, "input_file", word)?);
        let lines = text(&file, MAX_INPUTS_BYTES)
            .with_context(|| format!("`input_file`: {}", shown(&file)))?;
        let lines = lines.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        let inputs = Vec::from_iter(lines.take(tests).map(String::from));
        let found = counted(inputs.len(), "input");
        ensure!(inputs.len() == tests, "`tests` is {tests}, but {} has {found}", shown(&file));
        Ok(Self { folder, program, arguments: words, inputs, kernels, feed })
    }
}

fn value<T>(yaml: &Yaml<'_>, key: &str, read: impl Fn(Value) -> Result<T>) -> Result<T> {
    yaml.value(key).and_then(read).with_context(|| format!("the key `{key}`"))
}

fn word(value: Value) -> Result<String> {
    let (Value::Word(text) | Value::Null(text)) = value else {
        bail!("a word or a number is needed here")
    };
    ensure!(!text.is_empty(), "it is missing or empty");
    Ok(text)
}

/// With the spellings of YAML 1.1, which Python reads.
fn flag(value: Value) -> Result<bool> {
    if matches!(value, Value::Null(_)) {
        return Ok(false);
    }
    match word(value)?.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("it must be true or false"),
    }
}

fn shell_words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).context("a quotation is not closed")
}

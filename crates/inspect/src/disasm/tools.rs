//! NVIDIA's binary utilities: where they are, which release each is, and running one on a file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use serde::Serialize;

use super::Error;
use hipstate_format::{Escaped, sort};

const TIME_LIMIT: Duration = Duration::from_secs(300);
const PROBE_LIMIT: Duration = Duration::from_secs(20);
const OUTPUT_BYTES: u64 = 1 << 30;
const COMPLAINT_BYTES: u64 = 2000;

/// One installed copy of a tool.
#[derive(Debug, Serialize)]
pub struct Tool {
    pub(crate) name: &'static str,
    path: PathBuf,
    /// Such as `[12, 9, 88]`.
    pub(crate) version: [u32; 3],
}

/// Every copy that runs, newest first.
pub fn installed() -> &'static [Tool] {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        let mut tools = Vec::<Tool>::new();
        for folder in folders().into_iter().filter(|folder| folder.is_absolute()) {
            for name in ["nvdisasm", "cuobjdump"] {
                if let Ok(path) = folder.join(name).canonicalize()
                    && tools.iter().all(|tool| tool.path != path)
                    && let Some(version) = version(&path)
                {
                    tools.push(Tool { name, path, version });
                }
            }
        }
        sort::by_key(&mut tools, |tool| std::cmp::Reverse(tool.version));
        tools
    });
    &TOOLS
}

/// The newest copy of `name`.
pub fn newest(name: &str) -> Result<&'static Tool, Error> {
    installed().iter().find(|tool| tool.name == name).ok_or_else(|| {
        Error::Tool(format!(
            "NVIDIA's {name} is not on PATH, under CUDA_HOME or among Python's packages; \
             `pip install nvidia-cuda-{name}` installs it"
        ))
    })
}

fn folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin")));
    // From the root, since Python would take modules from the user's folder.
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(*sys.path, sep='\\n')"]).current_dir("/");
    for packages in run(&mut python, &[], PROBE_LIMIT).unwrap_or_default().lines().map(Path::new) {
        let wheels = fs::read_dir(packages.join("nvidia")).into_iter().flatten().flatten();
        folders.extend(wheels.map(|wheel| wheel.path().join("bin")));
        folders.push(packages.join("triton/backends/nvidia/bin"));
    }
    folders
}

fn version(path: &Path) -> Option<[u32; 3]> {
    let text = run(Command::new(path).arg("--version"), &[], PROBE_LIMIT).ok()?;
    let mut numbers = text.split_once(", V")?.1.split(['.', '\n']).map(|it| it.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

impl Tool {
    /// What it prints for `code`. No text from a file or a user may be among the `arguments`.
    pub(crate) fn run(
        &self,
        arguments: &[impl AsRef<OsStr>],
        code: &[u8],
    ) -> Result<String, Error> {
        self.run_beside(self, arguments, code)
    }

    /// The same, where it may start `helper` by name, as cuobjdump does nvdisasm.
    pub fn run_beside(
        &self,
        helper: &Self,
        arguments: &[impl AsRef<OsStr>],
        code: &[u8],
    ) -> Result<String, Error> {
        let mut command = Command::new(&self.path);
        command.envs(helper.path.parent().map(|folder| ("NVDISASM_PATH", folder)));
        run(command.args(arguments).arg("/dev/stdin"), code, TIME_LIMIT)
            .map_err(|cause| Error::Tool(format!("{self}: {cause}")))
    }
}

impl std::fmt::Display for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [major, minor, _] = self.version;
        write!(f, "{} {major}.{minor}", self.name)
    }
}

/// The three streams are files without names, so nothing is left behind however we end.
fn run(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<String> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let streams = command.stdin(Stdio::from(stdin)).stdout(stdout.try_clone()?);
    let (mut child, start) = (streams.stderr(stderr.try_clone()?).spawn()?, Instant::now());
    let size = |file: &File| file.metadata().map_or(0, |metadata| metadata.len());
    let status = loop {
        let cause = match child.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() > limit => format!("stopped after {limit:?}"),
            None if size(&stdout) + size(&stderr) > OUTPUT_BYTES => {
                format!("stopped after {OUTPUT_BYTES} bytes of output; ask for fewer kernels")
            }
            None => {
                thread::sleep(Duration::from_millis(2));
                continue;
            }
        };
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other(cause));
    };
    if status.success() {
        return text(stdout, u64::MAX);
    }
    let complaint = text(stderr, COMPLAINT_BYTES)?;
    let words: Vec<_> = complaint.split_whitespace().collect();
    Err(io::Error::other(format!("{status}: {}", Escaped(&words.join(" ")))))
}

fn text(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_hangs_is_stopped() {
        let result = run(Command::new("sleep").arg("1000"), &[], Duration::from_millis(50));
        assert_eq!(result.unwrap_err().to_string(), "stopped after 50ms");
    }
}

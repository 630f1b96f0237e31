//! Target IDs: a processor and the modes of its features, in every spelling.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use processors::{PROCESSORS, Processor, Resources};

use super::cards;
use super::error::{ErrorKind, FormatError};
use super::nvidia::Arch;
use super::processor::nearest;
use super::text::Escaped;

/// What a GPU is, or what code was compiled for, such as `gfx90a:sramecc+:xnack-`. NVIDIA's are
/// `sm_90`, `sm_90a` or `sm_100f`, and `compute_90` for PTX.
///
/// Parsing takes any case, features in any order, a leading triple, and a card's name such as
/// `MI300X` in place of the processor. For a misspelt target, its error names the nearest valid one.
///
/// ```
/// # use hipstate_format::Target;
/// let target: Target = "amdgcn-amd-amdhsa--GFX90A:xnack-:sramecc+".parse()?;
/// assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
/// assert_eq!((target.processor(), target.xnack()), ("gfx90a", Some(false)));
/// # Ok::<(), hipstate_format::FormatError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    processor: Cow<'static, str>,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl Target {
    /// The processor, such as `gfx90a`, `gfx11-generic` or `sm_90`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether XNACK replay is on, or `None` where the target leaves it open or lacks it.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// Whether SRAM ECC is on, or `None` where the target leaves it open or lacks it.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// Keeps an unknown processor with the modes given, and drops the modes that a known one lacks.
    #[doc(hidden)]
    pub fn new(processor: &str, sramecc: Option<bool>, xnack: Option<bool>) -> Self {
        match Processor::named(processor) {
            Some(known) => Self {
                processor: known.name.into(),
                sramecc: sramecc.filter(|_| known.has_sramecc()),
                xnack: xnack.filter(|_| known.has_xnack()),
            },
            None => Self { processor: processor.to_owned().into(), sramecc, xnack },
        }
    }

    /// Reads a target that a file or a runtime gave. It never fails: an unknown processor is kept,
    /// and an unknown feature is ignored.
    #[doc(hidden)]
    pub fn lenient(text: &str) -> Self {
        let Spelling { processor, sramecc, xnack, .. } = Spelling::split(text);
        Self::new(processor, sramecc, xnack)
    }

    /// The same, in this mode of SRAM ECC.
    #[doc(hidden)]
    pub fn with_sramecc(&self, on: bool) -> Self {
        Self::new(&self.processor, Some(on), self.xnack)
    }

    /// Its parts, if it is one of NVIDIA's.
    #[doc(hidden)]
    pub fn nvidia(&self) -> Option<Arch> {
        Arch::parse(&self.processor)
    }

    /// Whether the processor is in our table of AMD's.
    pub(crate) fn is_known(&self) -> bool {
        self.known().is_some()
    }

    pub(crate) fn has_xnack(&self) -> bool {
        self.known().map_or(self.xnack.is_some(), Processor::has_xnack)
    }

    #[doc(hidden)]
    pub fn has_sramecc(&self) -> bool {
        self.known().map_or(self.sramecc.is_some(), Processor::has_sramecc)
    }

    pub(crate) fn is_generic(&self) -> bool {
        self.processor.ends_with("-generic")
    }

    /// The ELF flags of a version 4 code object that suits the processor in any of its modes.
    #[doc(hidden)]
    pub fn elf_flags(&self) -> Option<u32> {
        let any = u32::from(self.has_xnack()) << 8 | u32::from(self.has_sramecc()) << 10;
        Some(u32::from(self.known()?.mach) | any)
    }

    /// The generic processor whose code runs on this one.
    #[doc(hidden)]
    pub fn family(&self) -> Option<&'static str> {
        self.known()?.generic
    }

    /// The processors that run this generic target's code, oldest first.
    #[doc(hidden)]
    pub fn members(&self) -> impl Iterator<Item = &'static str> {
        let members = PROCESSORS.iter().filter(|member| member.generic == Some(self.processor()));
        members.map(|member| member.name)
    }

    /// Whether its compute units come in pairs that one workgroup may span.
    #[doc(hidden)]
    pub fn has_workgroup_processors(&self) -> bool {
        self.version().is_some_and(|version| ((10, 0, 0)..(12, 5, 0)).contains(&version))
    }

    /// The major, minor and stepping numbers in a name such as `gfx90a`: 9, 0 and 10.
    #[doc(hidden)]
    pub fn version(&self) -> Option<(u32, u32, u32)> {
        let digits = self.processor.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u32::from_str_radix(rest, 16).ok()?;
        Some((major.parse().ok()?, rest >> 4, rest & 15))
    }

    /// What its SIMDs hold.
    #[doc(hidden)]
    pub fn resources(&self) -> Option<Resources> {
        Some(self.known()?.resources)
    }

    fn known(&self) -> Option<&'static Processor> {
        Processor::named(&self.processor)
    }
}

impl From<Arch> for Target {
    fn from(arch: Arch) -> Self {
        Self { processor: arch.to_string().into(), sramecc: None, xnack: None }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Escaped(&self.processor).to_string();
        for (name, mode) in [(":sramecc", self.sramecc), (":xnack", self.xnack)] {
            if let Some(on) = mode {
                text.extend([name, if on { "+" } else { "-" }]);
            }
        }
        f.pad(&text)
    }
}

/// A target as a person names it, which may be by a card.
///
/// ```
/// # use hipstate_format::Gpu;
/// let gpu: Gpu = "MI250X:xnack+".parse()?;
/// assert_eq!(gpu.to_string(), "gfx90a:xnack+ (MI250X)");
/// # Ok::<(), hipstate_format::FormatError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    /// The target that is meant.
    pub target: Target,
    /// The card's name as it was written, if one was. It is safe to print.
    pub card: Option<String>,
}

impl From<Target> for Gpu {
    fn from(target: Target) -> Self {
        Self { target, card: None }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.target.fmt(f)?;
        self.card.iter().try_for_each(|card| write!(f, " ({card})"))
    }
}

impl FromStr for Gpu {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let meant = as_meant(text);
        let (name, rest) = meant.split_at(meant.find([':', ',', ';']).unwrap_or(meant.len()));
        let parse = |name: &str| Target::parse(text, &[name, rest].concat().to_ascii_lowercase());
        let error = match parse(name) {
            Ok(target) => return Ok(target.into()),
            Err(error) => error,
        };
        match cards::find(&name.to_ascii_lowercase())[..] {
            [] => Err(error),
            [(processor, _)] => {
                let card = Some(Escaped(name.trim()).to_string());
                Ok(Self { target: parse(processor)?, card })
            }
            ref several => {
                let choices =
                    several.iter().map(|(target, card)| match card.eq_ignore_ascii_case(name) {
                        true => (*target).into(),
                        false => format!("{target} ({card})"),
                    });
                let choices = choices.collect::<Vec<String>>().join(", ");
                Err(ErrorKind::AmbiguousCard { text: text.into(), choices }.in_text())
            }
        }
    }
}

impl FromStr for Target {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        text.parse().map(|gpu: Gpu| gpu.target)
    }
}

impl Target {
    /// Reads `plain`, which is `text` in lower case and without a card's name.
    fn parse(text: &str, plain: &str) -> Result<Self, FormatError> {
        let first = plain.split([',', ';']).next().unwrap_or_default();
        let Spelling { processor, sramecc, xnack, fault } = Spelling::split(first);
        let known = Processor::named(processor);
        let mut target = Self::new(processor, sramecc, xnack);
        let cause = if let Some(arch) = Arch::nearest(first) {
            target = arch.into();
            match target.processor() {
                name if name == plain => return Ok(target),
                name if name == first => "only one can be given".to_owned(),
                _ => "the architecture is unknown".to_owned(),
            }
        } else if known.is_none() {
            // File names spell a target `gfx90a-xnack-`.
            let mended = first.replace(['-', '_', ' '], "-").replace("-xnack", ":xnack");
            let mended = mended.replace("-sramecc", ":sramecc");
            let Spelling { processor, sramecc, xnack, .. } = Spelling::split(&mended);
            let unknown = || ErrorKind::UnknownCard(text.into()).in_text();
            target = Self::new(nearest(processor).ok_or_else(unknown)?.name, sramecc, xnack);
            "the processor is unknown".to_owned()
        } else if first != plain {
            "only one can be given".to_owned()
        } else if let Some(fault) = fault {
            fault
        } else if target.sramecc != sramecc {
            format!("{processor} has no sramecc")
        } else if target.xnack != xnack {
            format!("{processor} has no xnack")
        } else {
            return Ok(target);
        };
        Err(ErrorKind::Target { text: text.into(), cause, nearest: target.to_string() }.in_text())
    }
}

/// Undoes what copying from a page, a file or a compiler call does to a target.
fn as_meant(text: &str) -> String {
    let value = text.rsplit('=').next().unwrap_or(text);
    let wrapping = |c: char| c.is_whitespace() || "\u{feff}\u{200b}\"'`“”‘’".contains(c);
    value.trim_matches(wrapping).replace(['‐', '‑', '–', '−'], "-")
}

/// The parts of a target's text. Where a feature is misspelt, they hold the best guess.
struct Spelling<'a> {
    processor: &'a str,
    sramecc: Option<bool>,
    xnack: Option<bool>,
    fault: Option<String>,
}

impl<'a> Spelling<'a> {
    fn split(text: &'a str) -> Self {
        let mut parts = without_triple(text).split(':');
        // Up to code object v3, a feature was on if named: `gfx906+xnack+sram-ecc`.
        let mut old_style = parts.next().unwrap_or_default().split('+');
        let processor = old_style.next().unwrap_or_default().trim();
        let mut spelling = Self { processor, sramecc: None, xnack: None, fault: None };
        for name in old_style {
            spelling.set(name, Some(true));
        }
        for feature in parts.map(str::trim) {
            match (feature.strip_suffix('+'), feature.strip_suffix('-')) {
                (Some(name), _) => spelling.set(name, Some(true)),
                (_, Some(name)) => spelling.set(name, Some(false)),
                _ => spelling.set(feature, None),
            }
        }
        spelling
    }

    fn set(&mut self, name: &str, mode: Option<bool>) {
        let resembles = |feature| name.len() < 16 && strsim::osa_distance(name, feature) <= 2;
        let slot = if resembles("xnack") {
            Some(&mut self.xnack)
        } else if resembles("sramecc") {
            Some(&mut self.sramecc)
        } else {
            None
        };
        let earlier = slot.and_then(|slot| slot.replace(mode.unwrap_or(true)));
        if !["xnack", "sramecc", "sram-ecc"].contains(&name) {
            self.fault = Some(format!("the features are sramecc and xnack, not \"{name}\""));
        } else if mode.is_none() {
            self.fault = Some(format!("{name} needs a + or a - after it"));
        } else if earlier.is_some() && earlier != mode {
            self.fault = Some(format!("{name} is both on and off"));
        }
    }
}

/// Drops an offload kind and a triple. Their number of dashes varies between compilers, and a
/// generic processor has dashes of its own, so this goes by the name of the operating system.
fn without_triple(text: &str) -> &str {
    match text.split_once("amdhsa") {
        Some((_, rest)) => {
            let rest = rest.trim_start_matches('-');
            ["unknown-", "amdgiz-", "hcc-", "opencl-", "llvm-"]
                .iter()
                .find_map(|environment| rest.strip_prefix(environment))
                .unwrap_or(rest)
        }
        None => text,
    }
}

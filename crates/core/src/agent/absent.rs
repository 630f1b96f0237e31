//! What stands in for a kind of agent whose feature is off: it is never found.

use super::Backend;
use crate::error::{Error, error};

fn absence(feature: &str) -> Error {
    error!(NoAgent, "hipstate-core was built without its `{feature}` feature")
}

macro_rules! vendor {
    ($module:ident, $feature:literal, $runtime:ident { $($extra:item)* }) => {
        #[cfg(not(feature = $feature))]
        pub(super) mod $module {
            pub(crate) enum $runtime {}

            impl $runtime {
                pub(crate) fn open() -> crate::Result<&'static Self> {
                    Err(super::absence($feature))
                }

                pub(crate) fn agents(&self) -> impl Iterator<Item = Box<dyn super::Backend>> {
                    std::iter::empty()
                }

                $($extra)*
            }
        }
    };
}

vendor!(cuda, "cuda", Driver {});
vendor!(hsa, "hsa", Runtime {
    pub(crate) fn has_driver() -> bool {
        false
    }

    pub(crate) fn preload() {}
});

#[cfg(not(feature = "soft"))]
pub(super) mod soft {
    use std::num::NonZeroUsize;
    use std::sync::Arc;

    use super::{Backend, absence};
    use crate::agent::{LateTarget, Observer};
    use crate::error::Result;
    use hipstate_format::Target;

    pub(crate) struct Limits;

    impl Limits {
        pub(crate) fn from_environment(_: Option<NonZeroUsize>) -> Result<Self> {
            Ok(Self)
        }
    }

    pub(crate) struct Platform;

    impl Platform {
        pub(crate) fn new(_: &Limits, _: Option<Arc<dyn Observer>>) -> Self {
            Self
        }

        pub(crate) fn agent(&self, _: Target, _: Option<LateTarget>) -> Result<Box<dyn Backend>> {
            Err(absence("soft"))
        }
    }

    pub(crate) fn isa(_: &Target) -> Result<()> {
        Err(absence("soft"))
    }

    pub(crate) fn best_target(_: impl Iterator<Item = Vec<Target>>) -> Option<Target> {
        None
    }

    pub(crate) fn default_target() -> Target {
        Target::lenient("gfx90a")
    }
}

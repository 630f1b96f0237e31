//! The HSA agent on AMD's own ROCr, over the simulated kernel driver.

mod allocator;
mod api;
mod simulation;

use test_driver::{Driver, Rocr};

/// Makes two tests of each function that takes a release of ROCr. The newer is in the full tier.
macro_rules! on_each_rocr {
    ($($test:ident),+ $(,)?) => {
        mod rocr5 {
            $(#[test]
            fn $test() {
                super::$test(test_driver::Rocr::V5);
            })+
        }
        mod rocr6 {
            $(#[test]
            #[ignore = "full tier"]
            fn $test() {
                super::$test(test_driver::Rocr::V6);
            })+
        }
    };
}
pub(crate) use on_each_rocr;

/// A machine with one gfx90a.
fn one_gpu(rocr: Rocr) -> Driver {
    Driver::new().gpu("gfx90a").rocr(rocr)
}

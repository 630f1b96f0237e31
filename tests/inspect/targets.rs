//! Targets as people type them.

use hipstate::Target;

use crate::command::hipstate;

#[test]
fn every_spelling_means_the_same() {
    for (text, expected) in [
        ("GFX90A", "gfx90a"),
        (" gfx1100\r\n", "gfx1100"),
        ("\u{feff}gfx1100\u{a0}", "gfx1100"),
        ("\"gfx1100\"", "gfx1100"),
        ("gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("gfx90a:xnack\u{2212}", "gfx90a:xnack-"),
        ("amdgcn-amd-amdhsa--gfx90a:SRAMECC+:Xnack-", "gfx90a:sramecc+:xnack-"),
        ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", "gfx11-generic"),
        ("hip-amdgcn-amd-amdhsa-gfx900", "gfx900"),
        ("hcc-amdgcn--amdhsa-gfx900", "gfx900"),
        ("amdgcn-amd-amdhsa-unknown-gfx9-4-generic:xnack+", "gfx9-4-generic:xnack+"),
        ("amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc", "gfx906:sramecc+:xnack+"),
        ("--offload-arch=gfx942", "gfx942"),
        ("Fiji", "gfx803"),
    ] {
        assert_eq!(text.parse::<Target>().map(|target| target.to_string()), Ok(expected.into()));
    }
}

#[test]
fn a_typo_names_the_nearest_target() {
    for (text, cause, nearest) in [
        ("gfx90aa", "unknown", "gfx90a"),
        ("gxf1100", "unknown", "gfx1100"),
        ("gfx11OO", "unknown", "gfx1100"),
        ("1030", "unknown", "gfx1030"),
        ("10.3.0", "unknown", "gfx1030"),
        ("9.0.10", "unknown", "gfx90a"),
        ("gfx11generic", "unknown", "gfx11-generic"),
        ("gfx90a:xnack", "needs a + or a -", "gfx90a:xnack+"),
        ("gfx90a:xnak-", "the features are", "gfx90a:xnack-"),
        ("gfx90a-xnack-", "unknown", "gfx90a:xnack-"),
        ("gfx90a:xnack+:xnack-", "both on and off", "gfx90a:xnack-"),
        ("gfx1030:xnack-", "gfx1030 has no xnack", "gfx1030"),
        ("gfx90a,gfx942", "only one", "gfx90a"),
        ("gfx906:xnack-;gfx942", "only one", "gfx906:xnack-"),
    ] {
        hipstate(&["compat", "saxpy", "--target", text], 2)
            .said(&[cause, &format!("did you mean {nearest}?")]);
    }
}

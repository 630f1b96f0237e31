//! The rows. ELF numbers, features and generic targets are those of LLVM's `AMDGPUUsage`, and
//! resources those that its backend reckons with.

use crate::Family::{self, *};
use crate::{Processor, Resources};

const NONE: u8 = 0;
pub(crate) const XNACK: u8 = 1;
pub(crate) const SRAMECC: u8 = 2;
pub(crate) const EXECUTED: u8 = 4;
pub(crate) const NO_DOTS: u8 = 8;

const GCN1: Resources = Resources {
    max_waves: 10,
    vgprs: 256,
    vgpr_step: 4,
    sgpr_steps: &[48, 56, 64, 72, 80],
    lds_kib: 32,
};
const GCN2: Resources = Resources { lds_kib: 64, ..GCN1 };
const GCN3: Resources = Resources { sgpr_steps: &[80, 88, 100], ..GCN2 };
const CDNA2: Resources =
    Resources { max_waves: 8, vgprs: 512, vgpr_step: 8, sgpr_steps: &[100], lds_kib: 64 };
const CDNA4: Resources = Resources { lds_kib: 160, ..CDNA2 };
const RDNA1: Resources =
    Resources { max_waves: 20, vgprs: 512, vgpr_step: 4, sgpr_steps: &[], lds_kib: 128 };
const RDNA2: Resources = Resources { max_waves: 16, vgpr_step: 8, ..RDNA1 };
const RDNA3: Resources = Resources { vgprs: 768, vgpr_step: 12, ..RDNA2 };
const GFX12_5: Resources = Resources { lds_kib: 320, ..RDNA2 };

const GFX9: Option<&str> = Some("gfx9-generic");
const GFX9_4: Option<&str> = Some("gfx9-4-generic");
const GFX10_1: Option<&str> = Some("gfx10-1-generic");
const GFX10_3: Option<&str> = Some("gfx10-3-generic");
const GFX11: Option<&str> = Some("gfx11-generic");
const GFX12: Option<&str> = Some("gfx12-generic");

const fn row(
    name: &'static str,
    mach: u8,
    features: u8,
    resources: Resources,
    family: Option<Family>,
    generic: Option<&'static str>,
) -> Processor {
    Processor { name, mach, features, resources, family, generic }
}

/// Every processor, oldest first, and then the generic targets, each with the resources of its
/// least member.
pub static PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, NONE, GCN1, None, None),
    row("gfx601", 0x21, NONE, GCN1, None, None),
    row("gfx602", 0x3a, NONE, GCN1, None, None),
    row("gfx700", 0x22, NONE, GCN2, None, None),
    row("gfx701", 0x23, NONE, GCN2, None, None),
    row("gfx702", 0x24, NONE, GCN2, None, None),
    row("gfx703", 0x25, NONE, GCN2, None, None),
    row("gfx704", 0x26, NONE, GCN2, None, None),
    row("gfx705", 0x3b, NONE, GCN2, None, None),
    row("gfx801", 0x28, XNACK, GCN3, Some(Gfx803), None),
    row("gfx802", 0x29, NONE, GCN3, Some(Gfx803), None),
    row("gfx803", 0x2a, EXECUTED, GCN3, Some(Gfx803), None),
    row("gfx805", 0x3c, NONE, GCN3, Some(Gfx803), None),
    row("gfx810", 0x2b, XNACK, GCN3, None, None),
    row("gfx900", 0x2c, XNACK | EXECUTED, GCN3, Some(Gfx900), GFX9),
    row("gfx902", 0x2d, XNACK | EXECUTED, GCN3, Some(Gfx900), GFX9),
    row("gfx904", 0x2e, XNACK | EXECUTED, GCN3, Some(Gfx904), GFX9),
    row("gfx906", 0x2f, XNACK | SRAMECC | EXECUTED, GCN3, Some(Gfx906), GFX9),
    row("gfx908", 0x30, XNACK | SRAMECC | EXECUTED, GCN3, Some(Gfx908), None),
    row("gfx909", 0x31, XNACK | EXECUTED, GCN3, Some(Gfx900), GFX9),
    row("gfx90a", 0x3f, XNACK | SRAMECC | EXECUTED, CDNA2, Some(Gfx90a), None),
    row("gfx90c", 0x32, XNACK | EXECUTED, GCN3, Some(Gfx900), GFX9),
    row("gfx940", 0x40, XNACK | SRAMECC | EXECUTED, CDNA2, Some(Gfx942), None),
    row("gfx941", 0x4b, XNACK | SRAMECC | EXECUTED, CDNA2, Some(Gfx942), None),
    row("gfx942", 0x4c, XNACK | SRAMECC | EXECUTED, CDNA2, Some(Gfx942), GFX9_4),
    row("gfx950", 0x4f, XNACK | SRAMECC | EXECUTED, CDNA4, Some(Gfx950), GFX9_4),
    row("gfx1010", 0x33, XNACK | NO_DOTS | EXECUTED, RDNA1, Some(Gfx1010), GFX10_1),
    row("gfx1011", 0x34, XNACK | EXECUTED, RDNA1, Some(Gfx1010), GFX10_1),
    row("gfx1012", 0x35, XNACK | EXECUTED, RDNA1, Some(Gfx1010), GFX10_1),
    row("gfx1013", 0x42, XNACK | NO_DOTS | EXECUTED, RDNA1, Some(Gfx1010), GFX10_1),
    row("gfx1030", 0x36, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1031", 0x37, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1032", 0x38, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1033", 0x39, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1034", 0x3e, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1035", 0x3d, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1036", 0x45, EXECUTED, RDNA2, Some(Gfx1030), GFX10_3),
    row("gfx1100", 0x41, EXECUTED, RDNA3, Some(Gfx1100), GFX11),
    row("gfx1101", 0x46, EXECUTED, RDNA3, Some(Gfx1100), GFX11),
    row("gfx1102", 0x47, EXECUTED, RDNA2, Some(Gfx1100), GFX11),
    row("gfx1103", 0x44, EXECUTED, RDNA2, Some(Gfx1100), GFX11),
    row("gfx1150", 0x43, EXECUTED, RDNA2, Some(Gfx1150), GFX11),
    row("gfx1151", 0x4a, EXECUTED, RDNA3, Some(Gfx1150), GFX11),
    row("gfx1152", 0x55, EXECUTED, RDNA2, Some(Gfx1150), GFX11),
    row("gfx1153", 0x58, EXECUTED, RDNA2, Some(Gfx1150), GFX11),
    row("gfx1200", 0x48, EXECUTED, RDNA3, Some(Gfx1200), GFX12),
    row("gfx1201", 0x4e, EXECUTED, RDNA3, Some(Gfx1200), GFX12),
    row("gfx1250", 0x49, NONE, GFX12_5, None, None),
    row("gfx1251", 0x5a, NONE, GFX12_5, None, None),
    row("gfx9-4-generic", 0x5f, XNACK | SRAMECC, CDNA2, Some(Gfx942), None),
    row("gfx9-generic", 0x51, XNACK, GCN3, Some(Gfx900), None),
    row("gfx10-1-generic", 0x52, XNACK, RDNA1, Some(Gfx1010), None),
    row("gfx10-3-generic", 0x53, NONE, RDNA2, Some(Gfx1030), None),
    row("gfx11-generic", 0x54, NONE, RDNA2, Some(Gfx1100), None),
    row("gfx12-generic", 0x59, NONE, RDNA3, Some(Gfx1200), None),
];

/// Other names that compilers accept, and that old bundles carry.
pub(crate) static ALIASES: &[(&str, &str)] = &[
    ("tahiti", "gfx600"),
    ("pitcairn", "gfx601"),
    ("verde", "gfx601"),
    ("hainan", "gfx602"),
    ("oland", "gfx602"),
    ("kaveri", "gfx700"),
    ("hawaii", "gfx701"),
    ("kabini", "gfx703"),
    ("mullins", "gfx703"),
    ("bonaire", "gfx704"),
    ("carrizo", "gfx801"),
    ("iceland", "gfx802"),
    ("tonga", "gfx802"),
    ("fiji", "gfx803"),
    ("polaris10", "gfx803"),
    ("polaris11", "gfx803"),
    ("tongapro", "gfx805"),
    ("stoney", "gfx810"),
];

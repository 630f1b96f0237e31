//! LLVM 22's disassembler, called in this process so that one answer can decide the next question.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

type Text = *const c_char;
type Opaque = *const c_void;
type Create = unsafe extern "C" fn(Text, Text, Text, Opaque, c_int, Opaque, Opaque) -> Opaque;
type Disassemble = unsafe extern "C" fn(Opaque, *const u8, u64, u64, *mut u8, usize) -> usize;

static LLVM: LazyLock<Library> = LazyLock::new(|| {
    // SAFETY: the library is LLVM, and these functions take and return nothing.
    unsafe {
        let library = Library::new("libLLVM.so.22.1").expect("Debian's llvm-22");
        for part in ["TargetInfo", "TargetMC", "Disassembler"] {
            let name = format!("LLVMInitializeAMDGPU{part}");
            library.get::<unsafe extern "C" fn()>(name.as_bytes()).unwrap()();
        }
        library
    }
});

/// A disassembler for one processor and wave size.
pub(crate) struct Llvm {
    context: Opaque,
    disassemble: Disassemble,
}

impl Llvm {
    pub(crate) fn new(processor: &str, wave_size: u32, features: &str) -> Self {
        let processor = CString::new(processor).unwrap();
        let features = CString::new(format!("+wavefrontsize{wave_size}{features}")).unwrap();
        // SAFETY: the types are those of `llvm-c/Disassembler.h`, and the strings are terminated.
        unsafe {
            let create = LLVM.get::<Create>(&b"LLVMCreateDisasmCPUFeatures"[..]).unwrap();
            let (triple, none) = (c"amdgcn-amd-amdhsa".as_ptr(), null());
            let context =
                create(triple, processor.as_ptr(), features.as_ptr(), none, 0, none, none);
            assert!(!context.is_null());
            Self { context, disassemble: *LLVM.get(&b"LLVMDisasmInstruction"[..]).unwrap() }
        }
    }

    /// The size and text of the instruction that starts with `bits`, unless LLVM refuses it or
    /// remarks on an invalid operand. A warning follows the text after `;`.
    pub(crate) fn text(&self, bits: u128) -> Option<(usize, String)> {
        let (mut bytes, mut text) = ([0; 24], [0; 512]);
        bytes[..16].copy_from_slice(&bits.to_le_bytes());
        // SAFETY: both buffers have the lengths given.
        let size = unsafe {
            (self.disassemble)(self.context, bytes.as_ptr(), 24, 0, text.as_mut_ptr(), text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.trim();
        (size != 0 && !text.contains("/*")).then(|| (size, text.into()))
    }
}

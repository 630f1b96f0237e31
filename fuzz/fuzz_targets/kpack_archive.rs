#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| hipstate_fuzz::kpack_archive(data));

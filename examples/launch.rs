//! Opens a library that carries GPU code, and launches one of its kernels by host function address.
//!
//! `cargo run --example launch` needs no GPU. The kernel is `add_bias` of fixtures/src/kernel.cl,
//! which adds the host's global `bias` to each element.

use std::error::Error;
use std::ffi::c_void;

use hipstate::{Buffer, Grid, ProgramState, Stream};
use libloading::Library;

fn main() -> Result<(), Box<dyn Error>> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/libkernel_v3.so");
    // SAFETY: the library has no constructors.
    let library = unsafe { Library::new(path)? };
    // SAFETY: only the address is taken.
    let function: *const c_void = *unsafe { library.get(b"add_bias")? };

    let state = ProgramState::builder().agents("soft").build()?;
    let agent = &state.agents()?[0];
    let kernel = state.kernel(function, agent)?;
    println!("{} on {}", kernel.name(), agent.target());
    for argument in kernel.layout().explicit() {
        println!("  takes {} bytes at offset {}", argument.size(), argument.offset());
    }

    let (values, stream) = (Buffer::from_slice(agent, &[1, 2, 3])?, Stream::new(agent)?);
    // SAFETY: the kernel takes a pointer to an int for each work-item.
    unsafe { stream.launch(&kernel, Grid::covering(3, 3), &[&values])? };
    println!("[1, 2, 3] became {:?}", values.to_vec()?);
    Ok(())
}

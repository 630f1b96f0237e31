//! Runs the kernel `triple` of the code object in the file that it is given.

use hipstate::{Buffer, Grid, ProgramState, Stream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let code = std::fs::read(std::env::args_os().nth(1).ok_or("no file was given")?)?;
    let state = ProgramState::new();
    let agent = &state.agents()?[0];
    // SAFETY: the code binds no host globals.
    let kernel = unsafe { state.load(code, agent) }?.kernel("triple")?;
    let (values, stream) = (Buffer::from_slice(agent, &[1, 2, 3])?, Stream::new(agent)?);
    // SAFETY: the kernel takes one pointer, to an int for each work-item.
    unsafe { stream.launch(&kernel, Grid::covering(3, 3), &[&values]) }?;
    stream.synchronize()?;
    assert_eq!(values.to_vec()?, [3, 6, 9]);
    println!("PASS");
    Ok(())
}

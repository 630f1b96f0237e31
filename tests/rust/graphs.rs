//! Graphs, captured and built by hand.

use hipstate::{Buffer, ErrorKind, Event, Graph, Grid, Stream};

use crate::{assert_fails, queue, slow, start};

#[test]
fn a_capture_of_two_streams_runs_at_each_launch() {
    let (_turn, state, agent) = start("soft:gfx906");
    let count_up = slow(&state, &agent, "count_up");
    let [stream, other] = [(); 2].map(|()| Stream::new(&agent).unwrap());
    let [mut a, b, mut sum] = [(); 3].map(|()| Buffer::<i32>::zeroed(&agent, 1).unwrap());
    let event = Event::new(&agent);
    let graph = stream.capture(|| {
        stream.record(&event)?;
        other.wait(&event)?;
        queue(&other, &count_up, &[&b, &7])?;
        stream.upload(&mut a, &[100])?;
        queue(&stream, &count_up, &[&a, &1])?;
        other.record(&event)?;
        stream.wait(&event)?;
        stream.copy(&mut sum, &b)
    });
    assert_eq!(b.to_vec().unwrap(), [0]);
    let exec = graph.unwrap().instantiate().unwrap();
    for stream in [&stream, &other, &stream] {
        // SAFETY: the buffers are alive.
        unsafe { stream.launch_graph(&exec) }.unwrap();
    }
    assert_eq!([a, sum].map(|it| it.to_vec().unwrap()[0]), [101, 21]);

    assert_fails(stream.capture(|| stream.synchronize()), ErrorKind::InvalidState, &["captured"]);
    stream.synchronize().unwrap();
}

#[test]
fn a_launch_can_be_changed_and_a_branch_s_fault_is_the_stream_s() {
    let (_turn, state, agent) = start("soft:gfx906");
    let (count_up, one) = (slow(&state, &agent, "count_up"), Grid::covering(1, 1));
    let [a, b] = [(); 2].map(|()| Buffer::<i32>::zeroed(&agent, 1).unwrap());
    let (mut child, mut graph, stream) = (Graph::new(), Graph::new(), Stream::new(&agent).unwrap());
    child.add_launch(&[], &count_up, one, &[&a, &1]).unwrap();
    graph.add_graph(&[], &child).unwrap();
    let node = graph.add_launch(&[], &count_up, one, &[&b, &2]).unwrap();
    assert_fails(
        graph.add_launch(&[], &count_up, one, &[&b]),
        ErrorKind::InvalidArgument,
        &["takes 2"],
    );
    assert_eq!(graph.to_dot().matches("KERNEL count_up").count(), 2);

    let mut exec = graph.instantiate().unwrap();
    // SAFETY: the software agent checks every access.
    let run = |exec: &_| unsafe { stream.launch_graph(exec) }.and_then(|()| stream.synchronize());
    exec.set_launch(node, &count_up, one, &[&b, &30]).unwrap();
    run(&exec).unwrap();
    exec.update(&graph).unwrap();
    run(&exec).unwrap();
    assert_eq!([&a, &b].map(|it| it.to_vec().unwrap()[0]), [2, 32]);
    assert_fails(exec.update(&child), ErrorKind::InvalidArgument, &["another shape"]);

    exec.set_launch(node, &count_up, one, &[&8_u64, &1]).unwrap();
    assert_fails(run(&exec), ErrorKind::BadAddress, &["count_up"]);
}

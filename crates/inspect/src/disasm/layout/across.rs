//! Horizontal coordinates, after Brandes and Köpf's "Fast and Simple Horizontal Coordinate
//! Assignment". Nodes are aligned in columns from each of the four corners, and the results are
//! averaged. Columns are packed by longest paths, where the paper has classes.

use super::Point;
use super::layers::{DOWN, Layers, UP};

/// The room between two nodes, by how many of them are boxes. A box's own loop needs 24.
const GAPS: [f64; 3] = [14.0, 34.0, 44.0];

/// The middle of each node.
pub(super) fn centres(layers: &Layers, sizes: &[Point]) -> Vec<f64> {
    let half = |node: usize| sizes.get(node).map_or(0.0, |size| size.0 / 2.0);
    let distance = |a: usize, b: usize| {
        half(a) + half(b) + GAPS[usize::from(a < sizes.len()) + usize::from(b < sizes.len())]
    };
    let tries =
        [(DOWN, false), (UP, false), (DOWN, true), (UP, true)].map(|(direction, mirrored)| {
            let xs = packed(layers, &columns(layers, direction, mirrored), mirrored, distance);
            let edges =
                |sign: f64| xs.iter().enumerate().map(move |(node, x)| x + sign * half(node));
            let ends = [edges(-1.0).fold(f64::MAX, f64::min), edges(1.0).fold(f64::MIN, f64::max)];
            (xs, ends, usize::from(mirrored))
        });
    // Each is moved to the side of the narrowest that it was packed against.
    let width = |ends: [f64; 2]| ends[1] - ends[0];
    let narrowest = tries
        .iter()
        .fold(tries[0].1, |best, it| if width(it.1) < width(best) { it.1 } else { best });
    let centre = |node: usize| {
        let [a, b, c, d] =
            tries.each_ref().map(|(xs, ends, side)| xs[node] + narrowest[*side] - ends[*side]);
        // The mean of the middle two.
        (a.min(b).max(c.min(d)) + a.max(b).min(c.max(d))) / 2.0
    };
    (0..layers.places.len()).map(centre).collect()
}

/// The first node of each node's column. A node joins that of a median neighbour, unless the two
/// would cross another column. Trunks always stay whole.
fn columns(layers: &Layers, direction: usize, mirrored: bool) -> Vec<usize> {
    let sign = if mirrored { -1 } else { 1 };
    let place = |node: usize| sign * layers.places[node] as isize;
    let mut roots: Vec<_> = (0..layers.places.len()).collect();
    for rank in layers.ranks(direction) {
        let mut row = layers.rows[rank].clone();
        if mirrored {
            row.reverse();
        }
        let mut trunks = row.iter().filter_map(|&node| layers.in_trunk(node, direction));
        let (mut taken, mut next_trunk) = (isize::MIN, trunks.next());
        for &node in &row {
            if layers.in_trunk(node, direction).is_some() {
                next_trunk = trunks.next();
            }
            let neighbours = &layers.before[direction][node];
            let Some(last) = neighbours.len().checked_sub(1) else { continue };
            let is_free = |it: &usize| {
                taken < place(*it) && next_trunk.is_none_or(|next| place(*it) < place(next))
            };
            let medians = [last / 2, last.div_ceil(2)].map(|at| neighbours[at]);
            if let Some(median) = medians.into_iter().filter(is_free).min_by_key(|&it| place(it)) {
                (roots[node], taken) = (roots[median], place(median));
            }
        }
    }
    roots
}

/// Each node's coordinate, with the columns as close as `distance` lets neighbours be.
fn packed(
    layers: &Layers,
    roots: &[usize],
    mirrored: bool,
    distance: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    let mut beyond = vec![Vec::new(); roots.len()];
    for &[left, right] in layers.rows.iter().flat_map(|row| row.array_windows()) {
        let (near, far) = if mirrored { (right, left) } else { (left, right) };
        beyond[roots[near]].push((roots[far], distance(left, right)));
    }
    let (order, mut xs) = (sorted(&beyond, |it| it.0), vec![0_f64; roots.len()]);
    for &near in &order {
        beyond[near].iter().for_each(|&(far, distance)| xs[far] = xs[far].max(xs[near] + distance));
    }
    // A column with nothing before it may have been left behind.
    for &near in order.iter().rev() {
        let room = beyond[near].iter().map(|&(far, distance)| xs[far] - distance);
        xs[near] = room.reduce(f64::min).unwrap_or(xs[near]);
    }
    roots.iter().map(|&root| if mirrored { -xs[root] } else { xs[root] }).collect()
}

/// The nodes in an order in which all `edges` lead forwards, without any that a cycle leads to.
pub(super) fn sorted<T>(edges: &[Vec<T>], target: impl Fn(&T) -> usize) -> Vec<usize> {
    let mut waiting = vec![0; edges.len()];
    edges.iter().flatten().for_each(|edge| waiting[target(edge)] += 1);
    let mut order: Vec<_> = (0..edges.len()).filter(|&node| waiting[node] == 0).collect();
    for index in 0.. {
        let Some(&node) = order.get(index) else { break };
        for next in edges[node].iter().map(&target) {
            waiting[next] -= 1;
            order.extend((waiting[next] == 0).then_some(next));
        }
    }
    order
}

//! Where a graph's boxes and arrows go, by Sugiyama's method: layers, an order in each, and then
//! coordinates.
//!
//! An arrow that skips layers runs down a straight *trunk*, which has a node in each of them. Arrows
//! of one bundle share their trunk, so many exits to one block cost no more than one. Arrows bend
//! only between layers, and so cross no box.

mod across;
mod layers;

use std::collections::BTreeMap;

use super::Error;
use hipstate_format::sort;
use layers::{Layers, Trunk};

/// The most nodes: boxes, and a trunk once for each layer that it crosses.
const LIMIT: usize = 500_000;
const MARGIN: Point = (40.0, 16.0);
/// The least and the most room between layers. Arrows that go far sideways get more.
const GAP: [f64; 2] = [40.0, 120.0];
/// The room between arrows at the side of a box, if it has that much.
const PORT_GAP: f64 = 14.0;

pub(super) type Point = (f64, f64);

#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub(super) from: usize,
    pub(super) to: usize,
    /// Arrows with the same number may run together. They must have one end in common.
    pub(super) bundle: usize,
    /// Whether its trunk starts out on the left.
    pub(super) keeps_left: bool,
}

pub(super) struct Layout {
    pub(super) size: Point,
    /// Each box's top left corner.
    pub(super) corners: Vec<Point>,
    /// The points that each arrow passes, from the bottom of one box to the top of another.
    pub(super) routes: Vec<Vec<Point>>,
}

/// Places boxes of these `sizes` so that the arrows point down. Those must form no cycle.
pub(super) fn layered(sizes: &[Point], arrows: &[Arrow]) -> Result<Layout, Error> {
    let too_large = |why: String| {
        let blocks = sizes.len();
        Error::TooLarge(format!(
            "a graph of {blocks} blocks {why}; give its DOT source to Graphviz"
        ))
    };
    let ranks =
        ranks(sizes.len(), arrows).ok_or_else(|| too_large("could not be laid out".into()))?;
    let mut trunks = BTreeMap::<usize, Trunk>::new();
    for arrow in arrows.iter().filter(|it| ranks[it.to] > ranks[it.from] + 1) {
        let (top, end) = (ranks[arrow.from] + 1, ranks[arrow.to]);
        let new = Trunk { ranks: top..end, keeps_left: arrow.keeps_left, first: 0 };
        let ranks = &mut trunks.entry(arrow.bundle).or_insert(new).ranks;
        *ranks = ranks.start.min(top)..ranks.end.max(end);
    }
    let mut count = sizes.len();
    for trunk in trunks.values_mut() {
        trunk.first = count;
        count += trunk.ranks.len();
    }
    if count > LIMIT {
        return Err(too_large(format!(
            "takes {count} places in the layout, and the limit is {LIMIT}"
        )));
    }

    // The nodes that each arrow meets: its box, where it joins and leaves its trunk, and its box.
    let nodes = |&Arrow { from, to, bundle, .. }: &Arrow| match ranks[to] - ranks[from] {
        1 => vec![from, to],
        _ => vec![
            from,
            trunks[&bundle].node(ranks[from] + 1),
            trunks[&bundle].node(ranks[to] - 1),
            to,
        ],
    };
    let paths: Vec<_> = arrows.iter().map(nodes).collect();
    let links = paths.iter().flat_map(|path| path.as_chunks().0).copied();
    let layers = Layers::ordered(&ranks, trunks.values(), links);
    let centres = across::centres(&layers, sizes);
    Ok(drawn(sizes, &ranks, &centres, &paths))
}

/// Each box's layer: the first below all that point to it. `None` if the arrows form a cycle.
fn ranks(count: usize, arrows: &[Arrow]) -> Option<Vec<usize>> {
    let mut later = vec![Vec::new(); count];
    arrows.iter().for_each(|arrow| later[arrow.from].push(arrow.to));
    let order = across::sorted(&later, |&to| to);
    let mut ranks = vec![0; count];
    for &from in &order {
        later[from].iter().for_each(|&to| ranks[to] = ranks[to].max(ranks[from] + 1));
    }
    (order.len() == count).then_some(ranks)
}

/// Stacks the layers, and leads each arrow along its path of nodes.
fn drawn(sizes: &[Point], ranks: &[usize], centres: &[f64], paths: &[Vec<usize>]) -> Layout {
    let half = |node: usize| sizes.get(node).map_or(0.0, |size| size.0 / 2.0);
    let left = (0..centres.len()).map(|node| centres[node] - half(node)).fold(f64::MAX, f64::min);
    let centres: Vec<_> = centres.iter().map(|x| x - left + MARGIN.0).collect();
    let right = (0..centres.len()).map(|node| centres[node] + half(node)).fold(0.0, f64::max);
    let ports = ports(sizes, &centres, paths);

    let depth = ranks.iter().max().map_or(0, |last| last + 1);
    let (mut heights, mut gaps) = (vec![0_f64; depth], vec![GAP[0]; depth]);
    for (&rank, size) in ranks.iter().zip(sizes) {
        heights[rank] = heights[rank].max(size.1);
    }
    for (path, [start, end]) in paths.iter().zip(&ports) {
        let last = path.len() - 1;
        let passed = |at: usize| {
            if at == 0 {
                *start
            } else if at == last {
                *end
            } else {
                centres[path[at]]
            }
        };
        for (rank, at) in [(ranks[path[0]], 0), (ranks[path[last]] - 1, last - 1)] {
            gaps[rank] = gaps[rank].max((passed(at + 1) - passed(at)).abs() / 6.0).min(GAP[1]);
        }
    }
    let mut tops = vec![MARGIN.1];
    (0..depth).for_each(|rank| tops.push(tops[rank] + heights[rank] + gaps[rank]));
    let bottom = |rank: usize| tops[rank] + heights[rank];

    let routes = paths.iter().zip(ports).map(|(path, [start, end])| {
        let (from, to) = (ranks[path[0]], ranks[path[path.len() - 1]]);
        let mut points = vec![(start, tops[from] + sizes[path[0]].1), (start, bottom(from))];
        if let [_, trunk, _, _] = path[..] {
            points.extend([(centres[trunk], tops[from + 1]), (centres[trunk], bottom(to - 1))]);
        }
        points.push((end, tops[to]));
        points.dedup();
        points
    });
    Layout {
        size: (right + MARGIN.0, depth.checked_sub(1).map_or(0.0, bottom) + MARGIN.1),
        corners: (0..sizes.len()).map(|it| (centres[it] - half(it), tops[ranks[it]])).collect(),
        routes: routes.collect(),
    }
}

/// Where each arrow leaves a box and enters one. Those that share a side are spread along it, in
/// the order in which they head off.
fn ports(sizes: &[Point], centres: &[f64], paths: &[Vec<usize>]) -> Vec<[f64; 2]> {
    let mut sides = vec![Vec::new(); 2 * sizes.len()];
    for (arrow, path) in paths.iter().enumerate() {
        let last = path.len() - 1;
        sides[2 * path[0]].push((centres[path[1]], arrow));
        sides[2 * path[last] + 1].push((centres[path[last - 1]], arrow));
    }
    let mut ports = vec![[0.0; 2]; paths.len()];
    for (side, arrows) in sides.iter_mut().enumerate() {
        sort::by(arrows, |a, b| a.0.total_cmp(&b.0));
        let groups: Vec<_> = arrows.chunk_by(|a, b| a.0 == b.0).collect();
        let (centre, width) = (centres[side / 2], sizes[side / 2].0);
        let gap = (width / (groups.len() + 1) as f64).min(PORT_GAP);
        let mut x = centre - width / 2.0;
        for (place, group) in groups.iter().enumerate() {
            // An arrow from box to box is upright halfway between them, if both reach that far.
            let (heading, arrow) = group[0];
            let aim = if paths[arrow].len() == 2 { centre.midpoint(heading) } else { heading };
            x = aim.max(x + gap).min(centre + width / 2.0 - (groups.len() - place) as f64 * gap);
            group.iter().for_each(|&(_, arrow)| ports[arrow][side % 2] = x);
        }
    }
    ports
}

//! The order of the nodes in each layer, by the barycentres of their neighbours.

use std::ops::Range;

use hipstate_format::sort;

/// Which way a pass goes through the layers.
pub(super) const DOWN: usize = 0;
pub(super) const UP: usize = 1;

pub(super) struct Trunk {
    /// The layers that it crosses.
    pub(super) ranks: Range<usize>,
    pub(super) keeps_left: bool,
    /// Its node in the first of them. The others follow.
    pub(super) first: usize,
}

impl Trunk {
    pub(super) fn node(&self, rank: usize) -> usize {
        self.first + rank - self.ranks.start
    }
}

/// Nodes are the boxes, and then those of the trunks. No two trunks cross.
pub(super) struct Layers {
    /// Each layer's nodes, from left to right.
    pub(super) rows: Vec<Vec<usize>>,
    /// Each node's index in its row.
    pub(super) places: Vec<usize>,
    /// For a pass in either direction, each node's neighbours in the layer before, from left to
    /// right. Inside a trunk that is the trunk alone.
    pub(super) before: [Vec<Vec<usize>>; 2],
    boxes: usize,
}

impl Layers {
    /// Each of `links` leads from a node to one in the next layer, and has a box at one end or both.
    pub(super) fn ordered<'a>(
        ranks: &[usize],
        trunks: impl Iterator<Item = &'a Trunk> + Clone,
        links: impl Iterator<Item = [usize; 2]>,
    ) -> Self {
        let boxes = ranks.len();
        let count = boxes + trunks.clone().map(|trunk| trunk.ranks.len()).sum::<usize>();
        let mut before = [DOWN, UP].map(|_| vec![Vec::new(); count]);
        for [upper, lower] in links {
            before[DOWN][lower].push(upper);
            before[UP][upper].push(lower);
        }
        // Ties keep this order: left trunks, boxes and right trunks, with longer trunks further out.
        let mut starts: Vec<_> =
            ranks.iter().enumerate().map(|(node, &rank)| (0, rank, node)).collect();
        for trunk in trunks {
            let length = trunk.ranks.len();
            let side = if trunk.keeps_left { -(length as isize) } else { length as isize };
            starts.extend(trunk.ranks.clone().map(|rank| (side, rank, trunk.node(rank))));
            for node in trunk.first + 1..trunk.first + length {
                (before[DOWN][node], before[UP][node - 1]) = (vec![node - 1], vec![node]);
            }
        }
        sort::by_key(&mut starts, |start| start.0);
        let mut rows = vec![Vec::new(); ranks.iter().max().map_or(0, |last| last + 1)];
        let mut places = vec![0; count];
        for (_, rank, node) in starts {
            places[node] = rows[rank].len();
            rows[rank].push(node);
        }

        let mut layers = Self { rows, places, before, boxes };
        [DOWN, UP, DOWN, UP, DOWN].into_iter().for_each(|direction| layers.sweep(direction));
        for nodes in layers.before.iter_mut().flatten() {
            sort::by_key(nodes, |&node| layers.places[node]);
            nodes.dedup();
        }
        layers
    }

    /// The layers' numbers, in the order of a pass.
    pub(super) fn ranks(&self, direction: usize) -> impl Iterator<Item = usize> + use<> {
        let count = self.rows.len();
        (0..count).map(move |step| if direction == DOWN { step } else { count - 1 - step })
    }

    /// The node before this one in a pass, if both are of one trunk.
    pub(super) fn in_trunk(&self, node: usize, direction: usize) -> Option<usize> {
        self.before[direction][node].first().copied().filter(|&it| it.min(node) >= self.boxes)
    }

    fn sweep(&mut self, direction: usize) {
        let mut keyed = Vec::new();
        for rank in self.ranks(direction) {
            // A node with no neighbours stays beside the one to its left.
            let mut key = 0.0;
            for node in self.rows[rank].drain(..) {
                let neighbours = &self.before[direction][node];
                if !neighbours.is_empty() {
                    let sum: usize = neighbours.iter().map(|&it| self.places[it]).sum();
                    key = sum as f64 / neighbours.len() as f64;
                }
                keyed.push((key, node));
            }
            sort::by(&mut keyed, |a: &(f64, _), b| a.0.total_cmp(&b.0));
            for (place, (_, node)) in keyed.drain(..).enumerate() {
                self.places[node] = place;
                self.rows[rank].push(node);
            }
        }
    }
}

//! A function's control-flow graph, as DOT and as SVG.

use std::fmt::{self, Write};

use super::layout::{self, Arrow, Point};
use super::{Error, Function};
use hipstate_format::Escaped;

/// The size of a character, and the room around a block's text.
const ADVANCE: f64 = 7.25;
const LEADING: f64 = 16.0;
const PADDING: f64 = 8.0;
/// Longer rows are cut short.
const COLUMNS: usize = 100;

/// A block's colour, by the depth of its loop.
const FILLS: [&str; 4] = ["#ffffff", "#fff4dc", "#ffe3b8", "#ffcf9e"];
const INK: &str = "#1f2937";

/// What a block shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Its name and size.
    Compact,
    /// Its instructions.
    Full,
}

/// A laid-out graph, to be put in an [`svg`].
#[derive(Debug)]
pub struct Drawing {
    title: String,
    size: Point,
    elements: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Plain,
    /// One of several ways out that is not the next block.
    Taken,
    Back,
}

impl Edge {
    const ALL: [Self; 3] = [Self::Plain, Self::Taken, Self::Back];

    fn class_and_colour(self) -> (&'static str, &'static str) {
        match self {
            Self::Plain => ("plain", "#7b8794"),
            Self::Taken => ("taken", "#2563eb"),
            Self::Back => ("back", "#d9480f"),
        }
    }
}

impl Function {
    fn edges(&self) -> impl Iterator<Item = (usize, usize, Edge)> {
        self.blocks.iter().enumerate().flat_map(move |(from, block)| {
            block.successors.iter().map(move |&to| match () {
                _ if self.is_back_edge(from, to) => (from, to, Edge::Back),
                _ if block.successors.len() > 1 && to != from + 1 => (from, to, Edge::Taken),
                _ => (from, to, Edge::Plain),
            })
        })
    }

    /// A block's heading and its other rows, without control characters.
    fn rows(&self, index: usize, style: Style) -> Vec<String> {
        let block = &self.blocks[index];
        let mut rows = vec![shortened(&block.name)];
        if self.is_header(index) {
            rows[0] += &format!(" (loop, depth {})", self.depth(index));
        }
        let instructions = &self.instructions[block.range.clone()];
        if style == Style::Compact {
            let plural = if instructions.len() == 1 { "" } else { "s" };
            rows.push(format!("{} instruction{plural}", instructions.len()));
            return rows;
        }
        let mut source = None;
        for instruction in instructions {
            let place = instruction.source.as_ref().and_then(|frames| frames.first());
            if let Some(frame) = place.filter(|_| std::mem::replace(&mut source, place) != place) {
                let file = frame.file.rsplit('/').next().unwrap_or_default();
                rows.push(shortened(&format!("// {file}:{}", frame.line)));
            }
            let pressures = self.registers.iter().zip(&instruction.live);
            let pressures =
                pressures.map(|(file, live)| format!("{:3}{} ", live.pressure, file.name));
            let encoding = Some(&instruction.encoding).filter(|it| !it.is_none());
            let encoding = encoding.map(|words| format!("  // {words}")).unwrap_or_default();
            rows.push(shortened(&(pressures.collect::<String>() + &instruction.text)) + &encoding);
        }
        rows
    }

    fn fill(&self, index: usize) -> &'static str {
        FILLS[self.depth(index).min(FILLS.len() - 1)]
    }

    /// The graph in Graphviz's language. `target` is for its title.
    pub fn dot(&self, target: &str, style: Style) -> String {
        // Graphviz reads entities even in a plain string.
        let quoted =
            |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut out = format!(
            "digraph {{\n  label=\"{}\"; labelloc=t; fontname=monospace;\n  \
             node [shape=box, style=\"rounded,filled\", fontname=monospace, fontsize=10];\n",
            quoted(&self.title(target))
        );
        for index in 0..self.blocks.len() {
            // Some releases of Graphviz refuse a string of 16 KiB, but they join shorter ones.
            let rows: Vec<_> = self
                .rows(index, style)
                .iter()
                .map(|row| format!("\"{}\\l\"", quoted(row)))
                .collect();
            let (fill, label) = (self.fill(index), rows.join("\n    + "));
            out += &format!("  b{index} [fillcolor=\"{fill}\", label={label}];\n");
        }
        for (from, to, edge) in self.edges() {
            let (class, colour) = edge.class_and_colour();
            out += &format!("  b{from} -> b{to} [class={class}, color=\"{colour}\"];\n");
        }
        out + "}\n"
    }

    fn title(&self, target: &str) -> String {
        format!("{} for {}", shortened(&self.demangled), shortened(target))
    }

    /// Lays the graph out. `target` is for its title.
    pub fn draw(&self, target: &str, style: Style) -> Result<Drawing, Error> {
        let rows: Vec<_> = (0..self.blocks.len()).map(|index| self.rows(index, style)).collect();
        let size = |rows: &Vec<String>| {
            let columns = rows.iter().map(|row| row.chars().count()).max().unwrap_or(0);
            (columns as f64 * ADVANCE + 2.0 * PADDING, rows.len() as f64 * LEADING + 1.5 * PADDING)
        };
        let sizes: Vec<_> = rows.iter().map(size).collect();
        let (own, others): (Vec<_>, Vec<_>) = self.edges().partition(|(from, to, _)| from == to);
        let downwards = |&(from, to, edge): &(usize, usize, Edge)| {
            let (bundle, is_back) = (to * Edge::ALL.len() + edge as usize, edge == Edge::Back);
            let (from, to) = if is_back { (to, from) } else { (from, to) };
            Arrow { from, to, bundle, keeps_left: is_back }
        };
        let layout = layout::layered(&sizes, &others.iter().map(downwards).collect::<Vec<_>>())?;

        let mut out = String::new();
        let mut arrow = |from, to, edge: Edge, path: String| {
            let (class, colour) = edge.class_and_colour();
            out += &format!(
                "<path class=\"edge {class}\" data-from=\"{from}\" data-to=\"{to}\" d=\"{path}\" fill=\"none\" \
                 stroke=\"{colour}\" stroke-width=\"1.5\" marker-end=\"url(#{class})\"/>\n"
            );
        };
        let boxes: Vec<_> = layout.corners.iter().copied().zip(sizes).collect();
        for (&(from, to, edge), mut points) in others.iter().zip(layout.routes) {
            if edge == Edge::Back {
                points.reverse();
            }
            arrow(from, to, edge, curve(&points));
        }
        for (block, ..) in own {
            let ((x, y), (width, height)) = boxes[block];
            let (x, bottom, top) = (x + width, y + height - 10.0, y + 10.0);
            let bend = x + 30.0;
            let path = format!(
                "M{x:.0} {bottom:.0}C{bend:.0} {bottom:.0} {bend:.0} {top:.0} {x:.0} {top:.0}"
            );
            arrow(block, block, Edge::Back, path);
        }
        for (index, (((x, y), (width, height)), rows)) in boxes.into_iter().zip(rows).enumerate() {
            let start = self.blocks[index].range.start;
            let (fill, depth) = (self.fill(index), self.depth(index).min(FILLS.len() - 1));
            out += &format!(
                "<g class=\"block depth{depth}\" data-block=\"{index}\" data-start=\"{start}\" \
                 transform=\"translate({x:.0} {y:.0})\">\
                 <rect width=\"{width:.0}\" height=\"{height:.0}\" rx=\"6\" fill=\"{fill}\" stroke=\"#9aa5b1\"/>\n"
            );
            for (number, row) in (1..).zip(&rows) {
                let y = f64::from(number) * LEADING + 2.0;
                let weight = if number == 1 { " font-weight=\"bold\"" } else { "" };
                out += &format!("<text x=\"{PADDING}\" y=\"{y}\"{weight}>{}</text>\n", Xml(row));
            }
            out += "</g>\n";
        }
        Ok(Drawing { title: self.title(target), size: layout.size, elements: out })
    }
}

/// A smooth path that is upright at each point.
fn curve(points: &[Point]) -> String {
    let mut path = points.first().map(|(x, y)| format!("M{x:.0} {y:.0}")).unwrap_or_default();
    for [(x0, y0), (x, y)] in points.array_windows() {
        let middle = (y0 + y) / 2.0;
        path += &format!("C{x0:.0} {middle:.0} {x:.0} {middle:.0} {x:.0} {y:.0}");
    }
    path
}

/// One SVG document, with the drawings below one another.
pub fn svg(drawings: &[Drawing]) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0_f64, 0.0);
    for Drawing { title, size, elements } in drawings {
        let (baseline, top) = (height + 24.0, height + 32.0);
        body += &format!(
            "<text class=\"title\" x=\"16\" y=\"{baseline:.0}\" font-weight=\"bold\">{}</text>\n\
             <g class=\"function\" transform=\"translate(0 {top:.0})\">\n{elements}</g>\n",
            Xml(title)
        );
        width = width.max(size.0).max(32.0 + title.chars().count() as f64 * ADVANCE);
        height = top + size.1;
    }
    let markers = Edge::ALL.map(Edge::class_and_colour).map(|(class, colour)| {
        format!(
            "<marker id=\"{class}\" viewBox=\"0 0 8 8\" refX=\"7\" refY=\"4\" markerWidth=\"5\" markerHeight=\"5\" \
             orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"{colour}\"/></marker>"
        )
    });
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"12\" fill=\"{INK}\" \
         xml:space=\"preserve\">\n<defs>{}</defs>\n\
         <rect class=\"paper\" width=\"100%\" height=\"100%\" fill=\"#f8fafc\"/>\n{body}</svg>\n",
        markers.concat()
    )
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(COLUMNS) {
        Some((end, _)) => format!("{}...", Escaped(&text[..end])),
        None => Escaped(text).to_string(),
    }
}

/// Text without control characters, as the content of an element.
struct Xml<'a>(&'a str);

impl fmt::Display for Xml<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            // XML has no way to write these.
            '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(c),
        })
    }
}

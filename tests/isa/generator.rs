//! Writes a random kernel in C++, for `random.cpp` to run on the device and on the host.
//!
//! The kernel is a few phases of statements on each work-item's variables, with an exchange between
//! work-items after each. Nothing in it is undefined or left to the implementation.

use std::fmt::Write;

use crate::device::Random;

const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
const FLOATS: [&str; 3] = ["f16", "f32", "f64"];
const VECTORS: [&str; 4] = ["u16x2", "i16x2", "f16x2", "f32x2"];
const PHASES: usize = 3;

struct Generator {
    random: Random,
    text: String,
    expressions: usize,
}

/// The text of `kernel.h`.
pub(crate) fn kernel(seed: u64) -> String {
    let mut generator = Generator { random: Random(seed), text: String::new(), expressions: 0 };
    let mut steps = String::new();
    for phase in 0..PHASES {
        let inlining = generator.random.pick(&["always_inline", "always_inline", "noinline"]);
        generator.line(format!(
            "__attribute__(({inlining})) static void phase{phase}(State &s, const u32 *in) {{"
        ));
        generator.line("save_return_address();".into());
        (0..6).for_each(|_| generator.statement(2));
        generator.line("}".into());
        let (kind, argument) = (generator.random.below(12), generator.random.below(1 << 16));
        write!(steps, "PHASE(phase{phase}) EXCHANGE({kind}, {argument}) ").unwrap();
    }
    format!("{}#define STEPS {steps}\n", generator.text)
}

impl Generator {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn scalar_type(&mut self) -> &'static str {
        if self.random.below(5) < 3 {
            self.random.pick(&INTEGERS)
        } else {
            self.random.pick(&FLOATS)
        }
    }

    fn variable(&mut self, kind: &str) -> String {
        format!("s.{kind}_{}", self.random.below(2))
    }

    fn statement(&mut self, depth: usize) {
        let kind =
            if self.random.below(6) == 0 { self.random.pick(&VECTORS) } else { self.scalar_type() };
        let (value, variable) = (self.expression(kind, 3), self.variable(kind));
        match self.random.below(if depth == 0 { 7 } else { 10 }) {
            0 if INTEGERS.contains(&kind) => {
                let index = self.expression("u32", 1);
                self.line(format!("s.array<{kind}>({index}) = {value};"));
            }
            0..7 => self.line(format!("{variable} = {value}; s.note({variable});")),
            7 => {
                let condition = self.condition(2);
                self.block(format!("if ({condition})"), depth);
                self.block("else".into(), depth);
            }
            _ => {
                let (count, condition) = (self.expression("u32", 1), self.condition(1));
                let leave = self.random.pick(&["break", "continue"]);
                self.line(format!("for (u32 n{depth} = {count} % 6; n{depth} > 0; --n{depth}) {{"));
                self.statement(depth - 1);
                self.line(format!("if ({condition}) {leave};"));
                self.statement(depth - 1);
                self.line("}".into());
            }
        }
    }

    fn block(&mut self, head: String, depth: usize) {
        self.line(format!("{head} {{"));
        (0..1 + self.random.below(2)).for_each(|_| self.statement(depth - 1));
        self.line("}".into());
    }

    fn condition(&mut self, depth: usize) -> String {
        let kind = self.scalar_type();
        let (a, b) = (self.expression(kind, depth), self.expression(kind, depth));
        match self.random.below(8) {
            0 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.random.pick(&["&&", "||", "!="]),
                self.condition(depth - 1)
            ),
            1 if FLOATS.contains(&kind) => format!(
                "__builtin_{}({a})",
                self.random.pick(&["isnan", "isinf", "isnormal", "isfinite"])
            ),
            2 => format!("!({a} {} {b})", self.random.pick(&["<", ">="])),
            _ => format!("({a} {} {b})", self.random.pick(&["<", "<=", "==", "!=", ">", ">="])),
        }
    }

    fn leaf(&mut self, kind: &str) -> String {
        let (integer, any) = (INTEGERS.contains(&kind), self.random.bits());
        match self.random.below(8) {
            _ if VECTORS.contains(&kind) => self.variable(kind),
            0 | 1 if integer => format!(
                "{kind}({}ull)",
                self.random.pick(&[
                    0,
                    1,
                    3,
                    8,
                    16,
                    24,
                    31,
                    64,
                    255,
                    0xffff,
                    1 << 31,
                    !0,
                    !15,
                    any,
                    any >> 40
                ])
            ),
            0 | 1 => format!(
                "{kind}({})",
                self.random.pick(&["0.0", "0.5", "1.0", "-2.0", "4.0", "0.3", "-1000.25", "6e-5"])
            ),
            // The same in every lane, so the compiler uses the scalar unit.
            2 => format!("input<{kind}>(in, {})", any % 64),
            3 if any % 2 == 0 => format!("input<{kind}>(in, {})", self.variable("u32")),
            3 if integer => format!("s.array<{kind}>({})", self.variable("u32")),
            _ => self.variable(kind),
        }
    }

    /// Expressions are numbered, so that a failure can name the first that went wrong.
    fn expression(&mut self, kind: &'static str, depth: usize) -> String {
        let text = self.unnumbered(kind, depth);
        self.expressions += 1;
        format!("V({}, {text})", self.expressions)
    }

    fn unnumbered(&mut self, kind: &'static str, depth: usize) -> String {
        if depth == 0 || self.random.below(8) == 0 {
            return self.leaf(kind);
        }
        let functions: &[(&str, usize)] = match kind {
            "f16x2" | "f32x2" => {
                &[("add", 2), ("sub", 2), ("mul", 2), ("fma", 3), ("neg", 1), ("swap", 1)]
            }
            "u16x2" | "i16x2" => &[
                ("add", 2),
                ("sub", 2),
                ("mul", 2),
                ("min", 2),
                ("max", 2),
                ("shl", 2),
                ("shr", 2),
                ("swap", 1),
                ("add_sat", 2),
                ("sub_sat", 2),
            ],
            "f16" | "f32" | "f64" => &[
                ("add", 2),
                ("sub", 2),
                ("mul", 2),
                ("div", 2),
                ("fma", 3),
                ("neg", 1),
                ("abs", 1),
                ("min", 2),
                ("max", 2),
                ("floor", 1),
                ("ceil", 1),
                ("trunc", 1),
                ("rint", 1),
                ("sqrt", 1),
                ("saturate", 1),
                ("copysign", 2),
                ("ldexp", 2),
                ("add", 2),
                ("mul", 2),
            ],
            _ => &[
                ("add", 2),
                ("sub", 2),
                ("mul", 2),
                ("div", 2),
                ("rem", 2),
                ("both", 2),
                ("either", 2),
                ("differ", 2),
                ("flip", 1),
                ("shl", 2),
                ("shr", 2),
                ("min", 2),
                ("max", 2),
                ("abs", 1),
                ("rotate", 2),
                ("popcount", 1),
                ("clz", 1),
                ("ctz", 1),
                ("reverse", 1),
                ("bswap", 1),
                ("mulhi", 2),
                ("add_sat", 2),
                ("sub_sat", 2),
                ("median", 3),
                ("blend", 3),
                ("mad24", 3),
                ("field", 3),
                ("add", 2),
            ],
        };
        match self.random.below(10) {
            0 => format!(
                "({} ? {} : {})",
                self.condition(depth - 1),
                self.expression(kind, depth - 1),
                self.expression(kind, depth - 1)
            ),
            1 | 2 if VECTORS.contains(&kind) => {
                format!(
                    "pair<{kind}>({}, {})",
                    self.expression(&kind[..3], depth - 1),
                    self.expression(&kind[..3], depth - 1)
                )
            }
            1 | 2 => {
                let from = self.scalar_type();
                format!("convert<{kind}>({})", self.expression(from, depth - 1))
            }
            _ => {
                let (name, count) = self.random.pick(functions);
                let arguments: Vec<_> =
                    (0..count).map(|_| self.expression(kind, depth - 1)).collect();
                format!("{name}<{kind}>({})", arguments.join(", "))
            }
        }
    }
}

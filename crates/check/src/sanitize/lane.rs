//! An access that failed the quick test, one lane at a time.
//!
//! Compilers widen loads. So a load is judged by its words, and by whether the code can use each.

use amdgcn::decode::Operand;
use executor::{Access, Run, Space};

use super::report::named;
use super::{Area, At, Owner, Sanitizer};
use crate::cache_line::pieces;
use crate::code::Marks;
use crate::finding::Kind;
use crate::launch::{Regions, WaveId};

/// How far outside the private segment an address still counts as beside it.
const NEAR: i64 = 64 << 10;

/// Tensile's kernels read this address of LDS on purpose, for the zeros that a card gives there.
const ZEROS_IN_LDS: u64 = 0xf0_0000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    InBounds,
    /// Beside its memory, or in freed memory. The kernel goes on, so that more can be found.
    Recoverable,
    /// Nowhere near. The dispatch ends as it would unchecked, since a loop may have run away.
    Fatal,
}

impl Sanitizer<'_> {
    /// Returns whether lanes with a bad address may end the dispatch.
    #[cold]
    pub(super) fn lane_by_lane(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        marks: Marks,
        regions: Regions<'_>,
    ) -> bool {
        let (mut severity, mut valid) = (Severity::InBounds, Vec::new());
        let lanes = access.each_lane();
        for lane in lanes.take(if access.scalar { 1 } else { 64 }) {
            let (this, bytes) = match self.owner(at.wave_id, access, &[lane], regions) {
                Some(owner) => {
                    (Severity::InBounds, if owner == Owner::Runtime { 0 } else { lane.bytes })
                }
                None => self.examine(at, access, marks, lane),
            };
            severity = severity.max(this);
            valid.extend((bytes != 0).then_some(Run { bytes, ..lane }));
        }
        if !valid.is_empty() {
            let mut access = *access;
            access.runs = &valid;
            self.detect_races(at, &access, &marks, Owner::Program);
        }
        severity != Severity::Recoverable
    }

    /// Also returns how many of the lane's bytes are within bounds.
    fn examine(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        marks: Marks,
        lane: Run,
    ) -> (Severity, u32) {
        let verb = if access.writes { "write" } else { "read" };
        let report = |this: &mut Self, kind, what: &str| {
            this.report_access(kind, &named(what, access.space), at, access, lane)
        };
        let (geometry, area) = (self.launch.geometry, self.recent[access].area.clone());
        let (offset, size) = match (access.space, &area) {
            (Space::Lds, _) if lane.address == ZEROS_IN_LDS && !access.writes => {
                return (Severity::Recoverable, 0);
            }
            (Space::Lds, _) => (lane.address as i32 as i64, geometry.lds_size.into()),
            (Space::Private, _) => (lane.address as i32 as i64, geometry.private_size.into()),
            (_, Area::Allocation(it)) if it.is_freed() => {
                report(self, Kind::UseAfterFree, "use after free");
                return (Severity::Recoverable, 0);
            }
            (_, Area::Allocation(it)) => {
                (lane.address.wrapping_sub(it.start) as i64, it.size as i64)
            }
            _ => {
                report(self, Kind::InvalidAddress, &format!("invalid {verb}"));
                return (Severity::Fatal, 0);
            }
        };
        let inside =
            if offset < 0 { 0 } else { (size - offset).clamp(0, lane.bytes.into()) as u32 };
        let results = if access.writes { Vec::new() } else { self.results(access) };
        let is_live = |word: &u32| results.get(*word as usize).is_none_or(|it| it.1);
        let words = || (0..access.size.div_ceil(4)).filter(is_live);

        // The scalar unit loads a whole word for a byte.
        let needed = if access.scalar { 1 } else { access.size.min(4) };
        let is_outside = words().any(|word| 4 * word + needed > inside);
        if is_outside {
            report(self, Kind::OutOfBounds, &format!("out-of-bounds {verb}"));
        }
        if inside != 0 && access.space != Space::Private {
            let written = self.written(at.wave_id, &area, Run { bytes: inside, ..lane }, access);
            let results = if marks.is_exchange { &self.results(access) } else { &results };
            let is_padding = written != 0 || access.size >= 16;
            let is_unwritten = |word: &u32| written >> (4 * word) & 0xf == 0;
            for word in words().filter(is_unwritten).filter(|_| access.reads && !is_outside) {
                match results.get(word as usize) {
                    _ if marks.is_direct || marks.is_converted && access.space == Space::Lds => {}
                    Some(&(register, _)) if !marks.is_converted => {
                        self.load_undefined(at, access, lane, register, is_padding)
                    }
                    None if marks.is_exchange => {}
                    _ => {
                        report(self, Kind::UninitialisedRead, "uninitialised read");
                        break;
                    }
                }
            }
        }
        let severity = match access.space {
            _ if inside == lane.bytes => Severity::InBounds,
            // A stack that overflows loses return addresses, so nothing after it would be true.
            Space::Private if geometry.dynamic_stack && offset >= size => Severity::Fatal,
            Space::Private if !(-NEAR..size + NEAR).contains(&offset) => Severity::Fatal,
            _ => Severity::Recoverable,
        };
        (severity, inside)
    }

    /// The register that takes each word of a load, and whether anything may read it. Empty if that
    /// is not known.
    pub(super) fn results(&mut self, access: &Access<'_>) -> Vec<(Operand, bool)> {
        let analysis = self.analysis(access.pc);
        let find =
            || analysis.and_then(|it| Some(it.results(it.index(access.pc)?))).unwrap_or_default();
        let all = self.results.entry(access.pc).or_insert_with(find);
        all.get(access.first_word as usize..).unwrap_or_default().into()
    }

    /// A bit for each of these bytes that was written before.
    fn written(
        &mut self,
        wave_id: WaveId,
        area: &Area,
        Run { address, bytes, .. }: Run,
        access: &Access<'_>,
    ) -> u64 {
        let mut bits = 0;
        if let (Space::Global, Area::Allocation(allocation)) = (access.space, area) {
            bits = allocation.written_from(address) & !0 >> (64 - bytes);
            if access.writes {
                allocation.mark_written(address, bytes.into());
            }
        } else {
            let mut done = 0;
            for (line, mask) in pieces(address, bytes.into()) {
                let written = &mut self.groups[wave_id.slot].written;
                bits |= (written.lines[line as usize] & mask) >> mask.trailing_zeros() << done;
                written.mark(line, if access.writes { mask } else { 0 });
                done += mask.count_ones();
            }
        }
        bits
    }
}

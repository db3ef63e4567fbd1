//! The layout of the scratch pool: a table of slot records, followed by the memory of the static slots.
//!
//! Object files of different releases share symbols with equal names, so any change of this layout, or of the protocol
//! in `scratch.rs`, needs a new [`SYMBOL_PREFIX`].

pub const SYMBOL_PREFIX: &str = "polyloom.scratch.v1";

/// The size of a slot record, and of the header in front of each allocation: one cache line.
pub const LINE_BYTES: i64 = 64;

/// Byte offsets of the `i64` fields of a slot record. Only the slot's owner accesses the last two.
pub const OWNER: i64 = 0;
pub const MAPPING_ADDRESS: i64 = 8;
pub const MAPPING_BYTES: i64 = 16;

const KIB: i64 = 1 << 10;
const MIB: i64 = 1 << 20;

/// `(slot_count, slot_bytes)` of the classes in `.bss`. They are small because `mlockall` makes them resident, and
/// counts them against a limit that is usually 8 MiB.
const STATIC_CLASSES: [(i64, i64); 3] = [(16, 32 * KIB), (2, 256 * KIB), (1, 2 * MIB)];

/// `(slot_count, slot_bytes)` of the classes whose slots are mapped on first use.
const MAPPED_CLASSES: [(i64, i64); 6] =
    [(64, 256 * KIB), (64, MIB), (32, 4 * MIB), (8, 16 * MIB), (2, 64 * MIB), (1, 256 * MIB)];

/// A larger mapping is unmapped after each use, so that it does not stay resident.
pub const MAX_RETAINED_BYTES: i64 = 16 * MIB;

/// Slots of one size. Offsets are in bytes from the start of the pool.
#[derive(Clone, Copy, Debug)]
pub struct SizeClass {
    /// A power of two.
    pub slot_count: i64,
    /// Includes the header.
    pub slot_bytes: i64,
    pub records_offset: i64,
    /// Zero if the slots are mapped.
    pub memory_offset: i64,
}

pub struct PoolLayout {
    /// In the order of the search: all static classes, then all mapped classes.
    pub classes: Vec<SizeClass>,
    pub record_count: i64,
    pub total_bytes: i64,
}

impl PoolLayout {
    pub fn new() -> Self {
        let counts_and_sizes = STATIC_CLASSES.iter().chain(&MAPPED_CLASSES);
        let record_count = counts_and_sizes.clone().map(|(slot_count, _)| slot_count).sum();
        let mut layout = Self { classes: Vec::new(), record_count, total_bytes: record_count * LINE_BYTES };
        let mut records_offset = 0;
        for (index, &(slot_count, slot_bytes)) in counts_and_sizes.enumerate() {
            let is_static = index < STATIC_CLASSES.len();
            let memory_offset = if is_static { layout.total_bytes } else { 0 };
            layout.classes.push(SizeClass { slot_count, slot_bytes, records_offset, memory_offset });
            layout.total_bytes += if is_static { slot_count * slot_bytes } else { 0 };
            records_offset += slot_count * LINE_BYTES;
        }
        layout
    }

    pub fn get_static_classes(&self) -> &[SizeClass] {
        &self.classes[..STATIC_CLASSES.len()]
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn records_and_static_slots_are_aligned_and_partition_the_pool() {
        let layout = PoolLayout::new();
        let records = layout.classes.iter().map(|class| (class.records_offset, class.slot_count * LINE_BYTES));
        let memory =
            layout.get_static_classes().iter().map(|class| (class.memory_offset, class.slot_count * class.slot_bytes));
        let ranges = records.chain(memory).chain([(layout.total_bytes, 0)]);
        for ((offset, bytes), (next_offset, _)) in ranges.tuple_windows() {
            assert_eq!((offset % LINE_BYTES, offset + bytes), (0, next_offset));
        }
        assert!(layout.classes.iter().all(|class| class.slot_count.count_ones() == 1));
    }
}

//! Byte-addressed memory with per-byte permissions, in regions whose addresses are far apart.

use std::ops::Range;

use super::ExecutionResult;
use super::arithmetic::{Effects, truncate};
use crate::base::Scalar;

pub const PAGE_BYTES: u64 = 4096;
const REGION_BITS: u32 = 32;

/// The inputs and the observable results of a program.
#[derive(Clone, Default)]
pub struct State<M = Memory> {
    pub memory: M,
    pub live_ins: Vec<u128>,
    /// The addresses to which the region stores its results.
    pub live_outs: Vec<u128>,
    pub effects: Effects,
}

pub trait AddressSpace {
    fn load(&mut self, address: u64, ty: Scalar) -> ExecutionResult<u128>;
    fn store(&mut self, address: u64, ty: Scalar, bits: u128) -> ExecutionResult<()>;

    /// Performs the load that defines the invariant with the given index.
    fn load_invariant(&mut self, address: u64, ty: Scalar, _invariant_index: usize) -> ExecutionResult<u128> {
        self.load(address, ty)
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Permission {
    NoAccess,
    Read,
    Write,
}

#[derive(Clone, Default)]
pub struct Memory {
    regions: Vec<Region>,
    /// The number of writes outside scratch memory.
    pub write_count: usize,
}

#[derive(Clone, Default)]
struct Region {
    start: u64,
    bytes: Vec<u8>,
    permissions: Vec<Permission>,
    is_scratch: bool,
}

/// Returns the midpoint of the address range reserved for `region`. No region contains address zero.
pub fn get_region_address(region: usize) -> u64 {
    ((region as u64 + 1) << REGION_BITS) + (1 << (REGION_BITS - 1))
}

pub fn find_region(address: u64) -> Option<usize> {
    (address as usize >> REGION_BITS).checked_sub(1)
}

impl Memory {
    /// Adds the next region, filled with `filler` and without any permission.
    pub fn add_region(&mut self, addresses: Range<u64>, filler: u8) {
        let size = (addresses.end - addresses.start) as usize;
        let (bytes, permissions) = (vec![filler; size], vec![Permission::NoAccess; size]);
        self.regions.push(Region { start: addresses.start, bytes, permissions, is_scratch: false });
    }

    /// Allocates `size` readable and writable bytes, and returns their address.
    pub fn allocate(&mut self, size: u64, filler: u8) -> u64 {
        let start = get_region_address(self.regions.len());
        self.add_region(start..start + size, filler);
        self.set_permission(start..start + size, Permission::Write);
        start
    }

    pub fn allocate_scratch(&mut self, size: u64, filler: u8) -> u64 {
        let start = self.allocate(size, filler);
        self.regions.last_mut().expect("allocate adds a region").is_scratch = true;
        start
    }

    pub fn free(&mut self, address: u64) -> ExecutionResult<()> {
        let region = find_region(address).and_then(|region| self.regions.get_mut(region));
        let region = region.filter(|region| region.is_scratch && region.start == address);
        region
            .map(|region| *region = Region::default())
            .ok_or_else(|| format!("{address:#x} is freed, but not allocated"))
    }

    pub fn has_live_scratch(&self) -> bool {
        self.regions.iter().any(|region| region.is_scratch)
    }

    fn locate(&mut self, address: u64, size: u64, required: Permission) -> Option<(&mut Region, Range<usize>)> {
        let region = self.regions.get_mut(find_region(address)?)?;
        let offset = address.checked_sub(region.start)? as usize;
        let range = offset..offset.checked_add(size as usize)?;
        region.permissions.get(range.clone())?.iter().all(|&granted| granted >= required).then_some((region, range))
    }

    pub fn set_permission(&mut self, addresses: Range<u64>, permission: Permission) {
        let size = addresses.end - addresses.start;
        let (region, range) =
            self.locate(addresses.start, size, Permission::NoAccess).expect("the addresses are within one region");
        region.permissions[range].fill(permission);
    }

    pub fn read(&mut self, address: u64, size: u64) -> ExecutionResult<&[u8]> {
        match self.locate(address, size, Permission::Read) {
            Some((region, range)) => Ok(&region.bytes[range]),
            None => Err(format!("reads {size} bytes at {address:#x}, outside scratch memory and the original's pages")),
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> ExecutionResult<()> {
        let Some((region, range)) = self.locate(address, bytes.len() as u64, Permission::Write) else {
            return Err(format!(
                "writes {} bytes at {address:#x}, outside scratch memory and what the original writes",
                bytes.len()
            ));
        };
        region.bytes[range].copy_from_slice(bytes);
        self.write_count += usize::from(!region.is_scratch);
        Ok(())
    }

    /// Returns the lowest address whose byte differs in `other`, which must derive from the same initial memory.
    pub fn find_first_difference(&self, other: &Self) -> Option<u64> {
        let (region, changed) =
            self.regions.iter().zip(&other.regions).find(|(left, right)| left.bytes != right.bytes)?;
        let offset = region.bytes.iter().zip(&changed.bytes).position(|(left, right)| left != right)?;
        Some(region.start + offset as u64)
    }
}

impl AddressSpace for Memory {
    fn load(&mut self, address: u64, ty: Scalar) -> ExecutionResult<u128> {
        let mut bytes = [0; 16];
        bytes[..ty.bytes() as usize].copy_from_slice(self.read(address, ty.bytes() as u64)?);
        Ok(truncate(ty, u128::from_le_bytes(bytes)))
    }

    fn store(&mut self, address: u64, ty: Scalar, bits: u128) -> ExecutionResult<()> {
        self.write(address, &bits.to_le_bytes()[..ty.bytes() as usize])
    }
}

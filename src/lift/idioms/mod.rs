//! Forms of IR that particular front ends and their libraries generate. They are matched by shape, so each applies to
//! any language that produces the same IR.

pub mod c;
pub mod containers;
pub mod fortran;
pub mod rust;

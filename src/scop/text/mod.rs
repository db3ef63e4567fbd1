//! The text form of a scop, which `to_string` prints.

mod names;
mod print;
mod print_affine;
#[cfg(test)]
mod tests;
mod wide_expr;

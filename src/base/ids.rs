//! Typed indices. Each id type is the key of a `PrimaryMap`.

/// Defines an id type that prints as `$prefix` followed by its number.
#[macro_export]
macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        ::cranelift_entity::entity_impl!($name, $prefix);
    };
}

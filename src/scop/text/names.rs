//! The names that a printed scop uses: the source name where that is unambiguous, and otherwise the id.

use std::fmt::Display;

use crate::base::EntityRef;
use crate::scop::{ArrayId, InvariantId};

const KEYWORDS: [&str; 5] = ["and", "or", "not", "true", "false"];
const ID_PREFIXES: [char; 4] = ['p', 'i', 'v', 'A'];

/// Returns the number in an id such as `p3`, if `word` starts with `prefix`.
fn parse_id(word: &str, prefix: char) -> Option<usize> {
    word.strip_prefix(prefix)?.parse().ok()
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
        && !name.contains("..")
}

/// The names of the entries of one table. If several entries share a name, only the first is printed with it.
#[derive(Clone, Default)]
pub struct Labels(Vec<Option<String>>);

impl Labels {
    pub fn push(&mut self, name: &str) {
        let is_id = ID_PREFIXES.iter().any(|&prefix| parse_id(name, prefix).is_some());
        let is_usable = is_identifier(name) && !is_id && !KEYWORDS.contains(&name) && !self.contains(name);
        self.0.push(is_usable.then(|| name.to_owned()));
    }

    fn contains(&self, name: &str) -> bool {
        self.0.iter().flatten().any(|label| label == name)
    }

    fn get_label(&self, index: usize, id: impl Display) -> String {
        self.0.get(index).cloned().flatten().unwrap_or_else(|| id.to_string())
    }
}

/// The names in scope. `Names::default()` prints everything as its id.
#[derive(Clone, Default)]
pub struct Names {
    pub invariants: Labels,
    pub arrays: Labels,
    iterators: Labels,
}

impl Names {
    /// Replaces the iterators in scope by `names`, outermost first.
    pub fn set_iterators<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        self.iterators = Labels::default();
        for name in names {
            self.iterators.push(if self.invariants.contains(name) { "" } else { name });
        }
    }

    pub fn format_invariant(&self, id: InvariantId) -> String {
        self.invariants.get_label(id.index(), id)
    }

    pub fn format_array(&self, id: ArrayId) -> String {
        self.arrays.get_label(id.index(), id)
    }

    pub fn format_iterator(&self, depth: usize) -> String {
        self.iterators.get_label(depth, format_args!("i{depth}"))
    }
}

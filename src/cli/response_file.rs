//! Expands `@FILE` arguments as the compiler will. An argument whose file cannot be read stays as it is.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Ends the expansion of a response file that includes itself, which clang then reports.
const MAX_NESTING_DEPTH: usize = 8;

/// rustc takes each line as one argument, without quoting or nesting.
pub fn expand_for_rustc(arguments: &[OsString]) -> Vec<OsString> {
    let expand_argument = |argument: &OsString| match read_response_file(argument) {
        Some(contents) => String::from_utf8_lossy(&contents).lines().map(OsString::from).collect(),
        None => vec![argument.clone()],
    };
    arguments.iter().flat_map(expand_argument).collect()
}

/// clang and flang split at whitespace, honor quotes and backslashes, and expand nested response files.
pub fn expand_for_clang(arguments: &[OsString]) -> Vec<OsString> {
    let expand_argument = |argument: OsString| match read_response_file(&argument) {
        Some(contents) => split_gnu_arguments(&contents),
        None => vec![argument],
    };
    (0..MAX_NESTING_DEPTH)
        .fold(arguments.to_vec(), |arguments, _| arguments.into_iter().flat_map(expand_argument).collect())
}

/// Reads only regular files: reading a pipe would take its contents away from the compiler.
fn read_response_file(argument: &OsStr) -> Option<Vec<u8>> {
    let path = Path::new(OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?));
    path.is_file().then(|| fs::read(path).ok())?
}

/// Follows LLVM's `TokenizeGNUCommandLine`. Unlike a shell, that has no comments, accepts an unterminated quote, and
/// processes backslashes between single quotes.
fn split_gnu_arguments(contents: &[u8]) -> Vec<OsString> {
    let mut bytes = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents).iter().copied();
    let (mut arguments, mut argument, mut open_quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => argument.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            _ if open_quote == Some(byte) => open_quote = None,
            b'"' | b'\'' if open_quote.is_none() => {
                argument.get_or_insert_default();
                open_quote = Some(byte);
            }
            _ if open_quote.is_none() && byte.is_ascii_whitespace() => arguments.extend(argument.take()),
            _ => argument.get_or_insert_default().push(byte),
        }
    }
    arguments.into_iter().chain(argument).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gnu_arguments_are_not_shell_words() {
        assert_eq!(split_gnu_arguments(b"-DA='x y'\r\n#b \"c\\\"\" d\\ e 'f"), ["-DA=x y", "#b", "c\"", "d e", "f"]);
    }

    #[test]
    fn each_compiler_has_its_own_syntax() {
        let directory = tempfile::tempdir().unwrap();
        let write_file = |name, contents: &str| {
            fs::write(directory.path().join(name), contents).unwrap();
            format!("@{}", directory.path().join(name).display())
        };
        let inner = write_file("inner", "-flto");
        let outer = [write_file("outer", &format!("{inner}\r\nit's a.rs\n")).into(), "@missing".into()];
        assert_eq!(expand_for_rustc(&outer), [&inner, "it's a.rs", "@missing"]);
        assert_eq!(expand_for_clang(&outer), ["-flto", "its a.rs\n", "@missing"]);
    }
}

//! Locates the plugin: `libpolyloom.so` beside the command, or a copy of the command in the user's cache.
//!
//! The command's executable is itself a loadable plugin. See `build/command.rs`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use elf::ElfStream;
use elf::endian::AnyEndian;
use elf::note::Note;

pub const FILE_NAME: &str = "libpolyloom.so";

/// Refers to the running executable even after an upgrade has replaced its file.
const EXECUTABLE: &str = "/proc/self/exe";

/// Equal in a command and a `libpolyloom.so` that were built from the same sources for the same LLVM versions.
#[used]
#[unsafe(link_section = ".polyloom.source")]
static SOURCE_DIGEST: [u8; 16] = *env!("POLYLOOM_SOURCE_DIGEST").as_bytes().first_chunk().expect("16 hex digits");

pub struct Plugin {
    pub path: PathBuf,
    /// Changes whenever the plugin's code does.
    pub build_id: String,
}

impl Plugin {
    pub fn locate() -> Result<Self> {
        let sibling = env::current_exe()?.with_file_name(FILE_NAME);
        if let Some(build_id) = read_build_id(&sibling) {
            return Ok(Self { path: sibling, build_id });
        }
        let build_id = read_build_id(Path::new(EXECUTABLE)).context("cannot read the build ID of the command")?;
        let directory = get_cache_directory().join(&build_id);
        let path = directory.join(FILE_NAME);
        if read_build_id(&path).as_ref() != Some(&build_id) {
            copy_executable(&directory).with_context(|| {
                format!("cannot unpack the plugin to {}; set XDG_CACHE_HOME to a writable directory", path.display())
            })?;
        }
        Ok(Self { path, build_id })
    }
}

pub fn get_cache_directory() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|directory| directory.is_absolute());
    configured.unwrap_or_else(|| env::home_dir().unwrap_or_else(|| "/".into()).join(".cache")).join("polyloom")
}

/// Returns `None` unless `path` is a library with this command's `SOURCE_DIGEST`. That excludes a truncated file,
/// because the section headers come last.
fn read_build_id(path: &Path) -> Option<String> {
    let mut library = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let digest_section = *library.section_header_by_name(".polyloom.source").ok()??;
    if library.section_data(&digest_section).ok()?.0 != SOURCE_DIGEST {
        return None;
    }
    let note_section = *library.section_header_by_name(".note.gnu.build-id").ok()??;
    match library.section_data_as_notes(&note_section).ok()?.next()? {
        Note::GnuBuildId(id) => Some(id.0.iter().map(|byte| format!("{byte:02x}")).collect()),
        _ => None,
    }
}

/// Creates `FILE_NAME` in `directory` atomically, because the compilers of a parallel build get here concurrently.
fn copy_executable(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut copy = tempfile::NamedTempFile::new_in(directory)?;
    io::copy(&mut File::open(EXECUTABLE)?, &mut copy)?;
    copy.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
    copy.persist(directory.join(FILE_NAME))?;
    Ok(())
}

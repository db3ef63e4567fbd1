//! The command is also loaded as the plugin (see `build/command.rs`). Code that is compiled for an executable may use
//! static thread-local storage, which `dlopen` cannot always provide, so all of the command's code is in the library.

fn main() -> std::process::ExitCode {
    polyloom::cli::main()
}

"""Renders a nest as a kernel in C, C++, Fortran or Rust, with a driver in C."""

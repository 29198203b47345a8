//! A kernel's source as it is being written.

use std::fmt::Display;

pub(super) struct Source(pub String);

/// Appends the definitions of some parameter structs, and then the file of `kernels/` that uses
/// them. The `#line` makes the compiler's log name that file.
macro_rules! include_kernel {
    ($source:expr, $file:literal $(, $Struct:ident)*) => {{
        $($source.line(super::parameters::$Struct::typedef());)*
        $source.line(concat!("#line 1 \"", $file, "\""));
        $source.line(include_str!(concat!("../../../../kernels/", $file)));
    }};
}

pub(super) use include_kernel;

impl Source {
    pub fn line(&mut self, text: impl Display) {
        self.0 += &format!("{text}\n");
    }

    pub fn define(&mut self, name: &str, value: impl Display) {
        self.line(format_args!("#define {name} {value}"));
    }

    /// Undefines macros, whose names are separated by spaces.
    pub fn undefine(&mut self, names: &str) {
        names.split(' ').for_each(|name| self.line(format_args!("#undef {name}")));
    }

    /// Makes macros that add a suffix to each of some names, so that a file can be included twice.
    pub fn rename(&mut self, names: &str, suffix: impl Display) {
        names.split(' ').for_each(|name| self.define(name, format_args!("{name}{suffix}")));
    }
}

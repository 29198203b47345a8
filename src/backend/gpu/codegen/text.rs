//! A kernel's source as it is being written.

use std::fmt::Display;

pub(super) struct Source(pub String);

impl Source {
    pub fn line(&mut self, text: impl Display) {
        self.0 += &format!("{text}\n");
    }

    pub fn define(&mut self, name: &str, value: impl Display) {
        self.line(format_args!("#define {name} {value}"));
    }
}

//! The library's one error type.

/// Why a request was refused. A broken driver is not an error: it is part of the report.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What was at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A recording, dump or log could not be read.
    Input,
    /// A value is malformed, or names no GPU or more than one.
    Argument,
    /// No GPU satisfies a selection.
    Unsatisfied,
}

impl Error {
    /// What was at fault. The message says the rest.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into() }
    }

    pub(crate) fn unsatisfied(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unsatisfied, message: message.into() }
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Argument, message: message.into() }
    }
}

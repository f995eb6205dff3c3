//! Runs the command in a folder of its own.

#![allow(dead_code, reason = "each test file uses its own share")]

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tenfold::Tensor;
use tenfold::io::Output;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves `x` as a .npy file.
    pub fn save<'a>(&self, name: &str, x: impl Into<Tensor<'a>>) {
        Output::create(self.path(name), &[] as &[&Path]).unwrap().write_tensor(&x.into()).unwrap();
    }

    /// The command with these arguments, separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenfold"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// The object that a run prints under `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// The standard error of a run that must end with `status`, and print nothing else.
    #[track_caller]
    pub fn fail(&self, arguments: &str, status: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {message}");
        assert!(output.stdout.is_empty(), "{arguments}");
        message
    }
}

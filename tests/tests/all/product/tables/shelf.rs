//! A directory of files, and scripts that run in it.

use mirage_tests::{Layout, Mirage, Output};

pub const ORDERS: &str = include_str!("../../../../../samples/tables/orders.csv");

pub struct Shelf(pub Mirage);

impl Shelf {
    pub fn new() -> Self {
        Self(Mirage::without_s3(Layout::Embedded))
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let shelf = Self::new();
        shelf.put(name, content);
        shelf
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.files().write(name, content);
    }

    pub fn run(&self, script: &str) -> Output {
        self.0.cli(&["run", "-m", "local:/d", "--cwd", "/d", "--", script])
    }

    /// Asserts that a script prints `text`, and one line on standard error for each of `notes`.
    #[track_caller]
    pub fn gives(&self, script: &str, text: &str, notes: &[&str]) {
        let output = self.run(script);
        assert_eq!(output.ok(), text, "{output}");
        assert_eq!(output.stderr.lines().count(), notes.len(), "{output}");
        for (line, note) in output.stderr.lines().zip(notes) {
            assert!(line.contains(note), "no {note:?}: {output}");
        }
    }

    /// Runs Python in the directory.
    #[track_caller]
    pub fn python(&self, program: &str) -> String {
        mirage_tests::python(self.0.files().path(), program, &[])
    }

    /// Asserts that a script gives only a message with this cause.
    #[track_caller]
    pub fn refuses(&self, script: &str, cause: &str) {
        let output = self.run(script);
        output.refused(cause);
        assert_eq!(output.text(), "", "{script}");
    }
}

//! A source that a person uses too: a directory or a bucket, mounted at `/d`.

use std::{fs, path::PathBuf};

use mirage_tests::{Layout, Mirage, Output, Store, Workspace};

pub struct Desk {
    pub mirage: Mirage,
    /// The bucket, unless the source is a directory.
    pub store: Option<Store>,
}

impl Desk {
    pub fn directory() -> Self {
        Self::on(None, &[])
    }

    pub fn bucket() -> Self {
        Self::on(Some(Store::in_process()), &[])
    }

    pub fn on(store: Option<Store>, variables: &[(&str, &str)]) -> Self {
        let endpoint =
            store.as_ref().map_or_else(mirage_tests::closed_endpoint, |it| it.endpoint().into());
        let mirage = Mirage::with_variables(Layout::Separate, &endpoint, variables);
        mirage.files().directory("d");
        Self { mirage, store }
    }

    /// A new workspace whose default session starts in `/d`.
    #[track_caller]
    pub fn workspace(&self, flags: &[&str]) -> Workspace<'_> {
        let mount = if self.store.is_some() { "s3://data@write:/d" } else { "./d@write:/d" };
        let workspace = self.mirage.mount(&[&[mount], flags].concat());
        workspace.exec("cd /d").ok();
        workspace
    }

    /// Where a file of the directory is on the host.
    pub fn path(&self, name: &str) -> PathBuf {
        self.mirage.files().path().join("d").join(name)
    }

    pub fn put(&self, name: &str, text: &str) {
        match &self.store {
            Some(store) => store.put(name, text.to_owned()),
            None => drop(self.mirage.files().write(&format!("d/{name}"), text)),
        }
    }

    pub fn remove(&self, name: &str) {
        match &self.store {
            Some(store) => store.delete(name),
            None => fs::remove_file(self.path(name)).unwrap(),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        match &self.store {
            Some(store) => store.text(name),
            None => fs::read_to_string(self.path(name)).ok(),
        }
    }

    #[track_caller]
    pub fn assert_has(&self, name: &str, text: &str) {
        assert_eq!(self.text(name).as_deref(), Some(text), "the source's {name}");
    }
}

/// Asserts that a sync has failed with a conflict at `/d/NAME`.
#[track_caller]
pub fn assert_conflict(sync: &Output, name: &str) {
    assert!(sync.failed().contains(&format!("conflict: /d/{name}:")), "{sync}");
}

/// Makes each `fn(&Desk)` a test on a directory and on a bucket.
macro_rules! on_both_sources {
    ($($name:ident,)*) => {
        on_both_sources!(directory; $($name)*);
        on_both_sources!(bucket; $($name)*);
    };
    ($source:ident; $($name:ident)*) => {
        mod $source {
            $(#[test]
            fn $name() {
                super::$name(&crate::safety::desk::Desk::$source());
            })*
        }
    };
}
pub(crate) use on_both_sources;

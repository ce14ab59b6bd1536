//! Path rules: globs that hide files of a mount, or keep them from being changed.
//!
//! As in `.gitignore`, a glob with no slash fits a name at any depth, and any other starts at the top.
//! A glob covers all that is below what it fits, and `dir/**` covers `dir` too.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use mirage_types::{Errno, Result, path};

const MAX_GLOBS: usize = 256;
const MAX_GLOB: usize = 512;

/// The rules of one mount.
#[derive(Default)]
pub(crate) struct Rules(Vec<Layer>);

/// The mount's own rules, or its connection's.
struct Layer {
    /// Where the mount lies below the top of these rules.
    base: String,
    hidden: GlobSet,
    read_only: GlobSet,
}

fn compile(globs: &[String]) -> Result<GlobSet> {
    if globs.len() > MAX_GLOBS || globs.iter().any(|glob| glob.len() > MAX_GLOB) {
        return Err(Errno::TooBig
            .because(format_args!("a rule has at most {MAX_GLOBS} globs of {MAX_GLOB} bytes")));
    }
    let mut set = GlobSetBuilder::new();
    for given in globs {
        let invalid = |why: &dyn std::fmt::Display| {
            Errno::Invalid.because(format_args!("invalid glob '{}': {why}", given.escape_debug()))
        };
        let glob = given.trim_end_matches('/');
        let start = if glob.contains('/') { "" } else { "**/" };
        let glob = glob.strip_prefix("./").or(glob.strip_prefix('/')).unwrap_or(glob);
        let glob = glob.strip_suffix("/**").unwrap_or(glob);
        // Such a glob would fit nothing, and so protect nothing.
        if glob.starts_with('!') || glob.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(invalid(&"it has an empty name, '.', '..' or a leading '!'"));
        }
        for end in ["", "/**"] {
            let built = GlobBuilder::new(&format!("{start}{glob}{end}"))
                .literal_separator(true)
                // There, `.ENV` opens `.env`.
                .case_insensitive(cfg!(target_os = "macos"))
                .build();
            set.add(built.map_err(|error| invalid(error.kind()))?);
        }
    }
    set.build().map_err(|error| Errno::Invalid.because(error.kind()))
}

impl Rules {
    /// Adds rules whose top lies `base` above the mount's.
    pub(crate) fn add(&mut self, base: &str, hide: &[String], read_only: &[String]) -> Result<()> {
        if !hide.is_empty() || !read_only.is_empty() {
            let (hidden, read_only) = (compile(hide)?, compile(read_only)?);
            self.0.push(Layer { base: base.to_owned(), hidden, read_only });
        }
        Ok(())
    }

    fn fits(&self, key: &str, set: fn(&Layer) -> &GlobSet) -> bool {
        self.0.iter().any(|layer| {
            let key = path::join(&layer.base, key);
            !key.is_empty() && set(layer).is_match(key)
        })
    }

    pub(crate) fn hides_any(&self) -> bool {
        self.0.iter().any(|layer| !layer.hidden.is_empty())
    }

    /// Whether a path, relative to the mount, looks absent.
    pub(crate) fn hides(&self, key: &str) -> bool {
        self.fits(key, |layer| &layer.hidden)
    }

    /// Whether a path, relative to the mount, may not be made, changed or removed.
    pub(crate) fn protects(&self, key: &str) -> bool {
        self.hides(key) || self.fits(key, |layer| &layer.read_only)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hiding(base: &str, glob: &str) -> Result<Rules> {
        let mut rules = Rules::default();
        rules.add(base, &[glob.to_owned()], &[]).map(|()| rules)
    }

    #[test]
    fn globs_fit_as_in_gitignore() {
        for (glob, hidden, shown) in [
            (".env", &[".env", "a/b/.env", ".env/x", "a\n/.env"][..], &["x.env", ".envy", ""][..]),
            ("/.env", &[".env"], &["a/.env"]),
            (
                "secrets/**",
                &["secrets", "secrets/a/b", "secrets/a\nb"],
                &["a/secrets/b", "secrets2"],
            ),
            ("secrets/", &["a/secrets/b"], &["secretsx"]),
            ("*.pem", &["k.pem", "a/.pem"], &["k.pem.txt"]),
            ("./a/*/key", &["a/b/key"], &["a/key", "a/b/c/key"]),
            ("**", &["a", "a/b"], &[""]),
        ] {
            let rules = hiding("", glob).unwrap();
            assert!(hidden.iter().all(|key| rules.hides(key)), "{glob}");
            assert!(!shown.iter().any(|key| rules.hides(key)), "{glob}");
        }
    }

    #[test]
    fn a_part_of_a_connection_keeps_its_rules() {
        let rules = hiding("team", "team/pay/**").unwrap();
        assert!(rules.hides("pay/x") && !rules.hides("team/pay/x"));
        assert!(hiding("team/pay", "team/pay/**").unwrap().hides("x"));
    }

    #[test]
    fn a_glob_that_protects_nothing_is_refused() {
        for glob in ["", "/", "../x", "a//b", "!keep", "[a"] {
            assert!(hiding("", glob).is_err(), "{glob}");
        }
    }
}

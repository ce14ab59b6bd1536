//! Path rules: globs that hide files of a mount, or keep them from being changed.
//!
//! As in `.gitignore`, a glob with no slash fits a name at any depth, and any other starts at the top.
//! A glob covers all that is below what it fits, and `dir/**` covers `dir` too. A mount's own glob that
//! starts with a slash is read in two ways: from the top of the mount, and as a path of the workspace.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use mirage_types::{Errno, MountSpec, Result, path};
use serde::{Deserialize, Serialize};

use crate::spelling::{Spelling, fold_letters};

const MAX_GLOBS: usize = 256;
const MAX_GLOB: usize = 512;

/// The rules of one mount.
#[derive(Default)]
pub struct Rules {
    spelling: Spelling,
    layers: Vec<Layer>,
    /// What each layer was compiled from.
    globs: Vec<(String, Vec<String>, Vec<String>)>,
    /// The keys of Mirage's own files, in their normal spelling. They are hidden.
    private: Vec<String>,
    /// The keys of the symbolic links that lead to those, likewise. They are read-only.
    links: Vec<String>,
}

/// Globs that start at the same top.
struct Layer {
    /// Where the mount lies below the top of these rules.
    base: String,
    hidden: GlobSet,
    read_only: GlobSet,
}

/// [`Rules`] as text, from which they can be compiled again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WrittenRules {
    spelling: Spelling,
    /// The base of each layer, its hidden globs and its read-only ones.
    layers: Vec<(String, Vec<String>, Vec<String>)>,
    private: Vec<String>,
    links: Vec<String>,
}

impl WrittenRules {
    /// The rules that these describe.
    pub fn compile(self) -> Result<Rules> {
        let Self { spelling, layers, private, links } = self;
        let mut rules = Rules { spelling, private, links, ..Rules::default() };
        for (base, hide, read_only) in &layers {
            rules.add(base, hide, read_only)?;
        }
        Ok(rules)
    }
}

fn build(pattern: &str, ignores_case: bool) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).case_insensitive(ignores_case).build()
}

/// The glob that fits the folded paths. Folding may spoil a range, as in `[Z-a]`, which then stays.
fn build_folded(pattern: &str) -> Result<Glob, globset::Error> {
    build(&fold_letters(pattern), false).or_else(|_| build(pattern, true))
}

fn compile(globs: &[String], spelling: Spelling) -> Result<GlobSet> {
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
            let pattern = format!("{start}{glob}{end}");
            let exact = build(&pattern, false).map_err(|error| invalid(error.kind()))?;
            if spelling == Spelling::Folded {
                let folded = build_folded(&pattern).map_err(|error| invalid(error.kind()))?;
                if folded != exact {
                    set.add(folded);
                }
            }
            set.add(exact);
        }
    }
    set.build().map_err(|error| Errno::Invalid.because(error.kind()))
}

fn absolute(globs: &[String]) -> Vec<String> {
    globs.iter().filter(|glob| glob.starts_with('/')).cloned().collect()
}

impl Rules {
    /// A mount's own rules.
    pub fn of_mount(mount: &MountSpec, spelling: Spelling) -> Result<Self> {
        let mut rules = Self { spelling, ..Self::default() };
        rules.add("", &mount.hide, &mount.read_only)?;
        let prefix = mount.prefix.trim_start_matches('/');
        if !prefix.is_empty() {
            rules.add(prefix, &absolute(&mount.hide), &absolute(&mount.read_only))?;
        }
        Ok(rules)
    }

    /// Adds rules whose top lies `base` above the mount's.
    pub fn add(&mut self, base: &str, hide: &[String], read_only: &[String]) -> Result<()> {
        if !hide.is_empty() || !read_only.is_empty() {
            self.layers.push(Layer {
                base: base.to_owned(),
                hidden: compile(hide, self.spelling)?,
                read_only: compile(read_only, self.spelling)?,
            });
            self.globs.push((base.to_owned(), hide.to_vec(), read_only.to_vec()));
        }
        Ok(())
    }

    /// The rules as text, if there are any.
    pub fn written(&self) -> Option<WrittenRules> {
        if self.layers.is_empty() && self.private.is_empty() && self.links.is_empty() {
            return None;
        }
        Some(WrittenRules {
            spelling: self.spelling,
            layers: self.globs.clone(),
            private: self.private.clone(),
            links: self.links.clone(),
        })
    }

    /// Hides a key that is Mirage's own, and all below it.
    pub fn add_private(&mut self, key: &str) {
        self.private.push(self.spelling.normal(key).into_owned());
    }

    /// Keeps a link on the way to one of Mirage's own files from being changed.
    pub fn add_link(&mut self, key: &str) {
        self.links.push(self.spelling.normal(key).into_owned());
    }

    fn fits(&self, key: &str, set: fn(&Layer) -> &GlobSet) -> bool {
        self.layers.iter().any(|layer| {
            let globs = set(layer);
            let key = path::join(&layer.base, key);
            if key.is_empty() || globs.is_empty() {
                return false;
            }
            let normal = self.spelling.normal(&key);
            globs.is_match(&key) || (normal != key && globs.is_match(&*normal))
        })
    }

    fn is_within(&self, key: &str, tops: &[String]) -> bool {
        // Every path of a search comes here, so most are told apart by their first letter, which
        // folding can only make small if it is ASCII.
        let first = key.bytes().next().unwrap_or_default();
        let may_fit = |top: &String| {
            !first.is_ascii()
                || top.bytes().next().is_some_and(|it| it.eq_ignore_ascii_case(&first))
        };
        if !tops.iter().any(may_fit) {
            return false;
        }
        let key = self.spelling.normal(key);
        tops.iter().any(|top| path::below(top, &key).is_some())
    }

    /// Whether any path may look absent.
    pub fn hides_any(&self) -> bool {
        !self.private.is_empty() || self.layers.iter().any(|layer| !layer.hidden.is_empty())
    }

    /// Whether a path, relative to the mount, looks absent.
    pub fn hides(&self, key: &str) -> bool {
        self.is_within(key, &self.private) || self.fits(key, |layer| &layer.hidden)
    }

    /// Whether a path, relative to the mount, may not be made, changed or removed.
    pub fn protects(&self, key: &str) -> bool {
        self.hides(key)
            || self.is_within(key, &self.links)
            || self.fits(key, |layer| &layer.read_only)
    }

    /// Whether one of Mirage's own files is below a path, or would be looked for there.
    pub fn leads_to_private(&self, key: &str) -> bool {
        let key = self.spelling.normal(key);
        self.private.iter().any(|private| path::below(&key, private).is_some())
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

    fn mounted_at_p(glob: &str, spelling: Spelling) -> Rules {
        let mount =
            MountSpec { prefix: "/p".into(), hide: vec![glob.into()], ..MountSpec::default() };
        Rules::of_mount(&mount, spelling).unwrap()
    }

    #[test]
    fn only_a_glob_with_a_leading_slash_is_also_a_workspace_path() {
        let rules = mounted_at_p("/p/.env", Spelling::Exact);
        assert!(rules.hides(".env") && rules.hides("p/.env") && !rules.hides("a/.env"));
        assert!(!mounted_at_p("p/.env", Spelling::Exact).hides(".env"));
        assert!(!mounted_at_p("p", Spelling::Exact).hides(".env"));
    }

    #[test]
    fn a_glob_is_folded_as_the_paths_are() {
        for (glob, key) in [
            ("Straße/*.PEM", "STRASSE/a.pem"),
            ("caf\u{e9}", "CAFE\u{301}/menu"),
            ("[A-C]x", "bX"),
            ("[Z-a]x", "_X"),
        ] {
            assert!(mounted_at_p(glob, Spelling::Folded).hides(key), "{glob}");
            assert!(!mounted_at_p(glob, Spelling::Exact).hides(key), "{glob}");
        }
    }
}

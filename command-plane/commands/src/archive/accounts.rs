//! The users and groups that have the same numbers on every Debian system.
//!
//! A workspace has only one user, but an archive may be made for a machine that has more.

/// Names, each with its number.
pub(super) struct Accounts(&'static [(&'static str, u64)]);

pub(super) static USERS: Accounts = Accounts(&[
    ("root", 0),
    ("daemon", 1),
    ("bin", 2),
    ("sys", 3),
    ("sync", 4),
    ("games", 5),
    ("man", 6),
    ("lp", 7),
    ("mail", 8),
    ("news", 9),
    ("uucp", 10),
    ("proxy", 13),
    ("www-data", 33),
    ("backup", 34),
    ("list", 38),
    ("irc", 39),
    ("_apt", 42),
    ("nobody", 65534),
]);

pub(super) static GROUPS: Accounts = Accounts(&[
    ("root", 0),
    ("daemon", 1),
    ("bin", 2),
    ("sys", 3),
    ("adm", 4),
    ("tty", 5),
    ("disk", 6),
    ("lp", 7),
    ("mail", 8),
    ("news", 9),
    ("uucp", 10),
    ("man", 12),
    ("proxy", 13),
    ("kmem", 15),
    ("dialout", 20),
    ("fax", 21),
    ("voice", 22),
    ("cdrom", 24),
    ("floppy", 25),
    ("tape", 26),
    ("sudo", 27),
    ("audio", 29),
    ("dip", 30),
    ("www-data", 33),
    ("backup", 34),
    ("operator", 37),
    ("list", 38),
    ("irc", 39),
    ("src", 40),
    ("shadow", 42),
    ("utmp", 43),
    ("video", 44),
    ("sasl", 45),
    ("plugdev", 46),
    ("staff", 50),
    ("games", 60),
    ("users", 100),
    ("nogroup", 65534),
]);

impl Accounts {
    pub fn id_of(&self, wanted: &str) -> Option<u64> {
        self.0.iter().find(|(name, _)| *name == wanted).map(|&(_, id)| id)
    }

    pub fn name_of(&self, wanted: u64) -> Option<&'static str> {
        self.0.iter().find(|(_, id)| *id == wanted).map(|&(name, _)| name)
    }
}

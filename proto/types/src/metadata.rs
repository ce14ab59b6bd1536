//! What a source knows about a file besides its bytes, such as its type, its tags and its encryption.
//!
//! Each attribute is a name and a line of text. The names are the constants of [`Metadata`], and
//! `tag.NAME` and `user.NAME`. A source reports whatever it holds, so only changes are validated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Errno, Result};

// S3's limits. It counts a tag in UTF-16 units, and user metadata in bytes.
const MAX_TAGS: usize = 10;
const MAX_TAG_NAME: usize = 128;
const MAX_TAG_VALUE: usize = 256;
/// S3 takes 2 KB, of which Mirage needs some for the id of a change.
const MAX_USER_BYTES: usize = 2048 - 64;

/// All of a request's headers must fit in 8 KB.
const MAX_VALUE: usize = 2048;

/// The attributes of one file, in the order of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Metadata(BTreeMap<String, String>);

impl Metadata {
    /// The media type.
    pub const CONTENT_TYPE: &str = "content-type";
    /// How the bytes are compressed, such as `gzip`.
    pub const CONTENT_ENCODING: &str = "content-encoding";
    /// The HTTP header of this name.
    pub const CONTENT_DISPOSITION: &str = "content-disposition";
    /// The HTTP header of this name.
    pub const CONTENT_LANGUAGE: &str = "content-language";
    /// The HTTP header of this name.
    pub const CACHE_CONTROL: &str = "cache-control";
    /// The HTTP header of this name.
    pub const EXPIRES: &str = "expires";
    /// Where a bucket's website sends a request for the file.
    pub const WEBSITE_REDIRECT: &str = "website-redirect";
    /// In the source's own words, such as `STANDARD_IA`, `NEARLINE` or `Cool`.
    pub const STORAGE_CLASS: &str = "storage-class";
    /// `AES256`, `aws:kms` or `aws:kms:dsse`; or [`Metadata::CUSTOMER_KEY`].
    pub const ENCRYPTION: &str = "encryption";
    /// The key that encrypts the file. On Azure it is the encryption scope.
    pub const KMS_KEY: &str = "kms-key";
    /// `true` if S3 encrypts the file by way of a bucket key.
    pub const BUCKET_KEY: &str = "bucket-key";
    /// Who has access besides the owner: a name such as `public-read`, or grants with commas between.
    pub const ACL: &str = "acl";
    /// The retention or the hold that the file is under. It cannot be changed.
    pub const LOCK: &str = "lock";
    /// How the name of a tag begins.
    pub const TAG: &str = "tag.";
    /// How the name of a piece of user metadata begins.
    pub const USER: &str = "user.";

    /// The [`Metadata::ENCRYPTION`] of a file whose key comes with each request. Mirage has no such key.
    pub const CUSTOMER_KEY: &str = "customer-key";

    /// The user metadata in which Mirage notes the change that wrote a file. It is never shown.
    pub const CHANGE_ID: &str = "user.mirage-change";
    /// The same on Azure, where a name cannot hold a hyphen.
    pub const AZURE_CHANGE_ID: &str = "user.mirage_change";

    const PORTABLE: [&str; 5] = [
        Self::CONTENT_TYPE,
        Self::CONTENT_ENCODING,
        Self::CONTENT_DISPOSITION,
        Self::CONTENT_LANGUAGE,
        Self::CACHE_CONTROL,
    ];
    const PROTECTIVE: [&str; 4] = [Self::ENCRYPTION, Self::KMS_KEY, Self::BUCKET_KEY, Self::ACL];
    const OTHER: [&str; 3] = [Self::EXPIRES, Self::WEBSITE_REDIRECT, Self::STORAGE_CLASS];

    /// Whether an attribute describes the content, and so holds for a copy in any source.
    pub fn is_portable(name: &str) -> bool {
        Self::PORTABLE.contains(&name) || name.starts_with(Self::USER)
    }

    /// Whether an attribute bears on who can read or destroy the file. Policies can depend on tags.
    pub fn protects(name: &str) -> bool {
        Self::PROTECTIVE.contains(&name) || name == Self::LOCK || name.starts_with(Self::TAG)
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Gives an attribute a value.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    /// Removes an attribute, and gives the value that it had.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// Whether it has no attributes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names and their values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The attributes whose names begin with `prefix`, with that left off.
    pub fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
    }

    /// Makes the changes. A key goes with its encryption: to remove that removes the key too.
    pub fn apply(&mut self, changes: &MetadataChanges) {
        if let Some(encryption) = changes.0.get(Self::ENCRYPTION)
            && !encryption.as_ref().is_some_and(|kind| kind.starts_with("aws:kms"))
        {
            self.remove(Self::KMS_KEY);
            self.remove(Self::BUCKET_KEY);
        }
        for (name, value) in changes.iter() {
            match value {
                Some(value) => self.insert(name, value),
                None => drop(self.remove(name)),
            }
        }
    }

    /// The changes that give another file those of these attributes that are `wanted`. One that no
    /// request can carry is left out, unless it protects the file: then this fails.
    pub fn carried(&self, wanted: impl Fn(&str) -> bool) -> Result<MetadataChanges> {
        let mut changes = MetadataChanges::default();
        for (name, value) in self.iter().filter(|(name, _)| wanted(name)) {
            if let Err(error) = changes.set(name, value)
                && Self::protects(name)
            {
                return Err(error.about("an attribute that protects it cannot be kept"));
            }
        }
        Ok(changes)
    }

    /// Fails if there are more tags, or there is more user metadata, than one object can have.
    pub fn check_limits(&self) -> Result<()> {
        if self.with_prefix(Self::TAG).count() > MAX_TAGS {
            return Err(Errno::TooBig.because(format_args!("a file has at most {MAX_TAGS} tags")));
        }
        let user_bytes: usize =
            self.with_prefix(Self::USER).map(|(name, value)| name.len() + value.len()).sum();
        if user_bytes > MAX_USER_BYTES {
            return Err(Errno::TooBig.because(format_args!(
                "a file has at most {MAX_USER_BYTES} bytes of user metadata"
            )));
        }
        Ok(())
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// New values for some attributes, and the removal of others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Option<String>>")]
pub struct MetadataChanges(BTreeMap<String, Option<String>>);

impl MetadataChanges {
    /// Gives an attribute a value, if both are valid.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        check(name, value)?;
        self.0.insert(name.to_owned(), Some(value.to_owned()));
        Ok(())
    }

    /// Removes an attribute. The name of a tag or of user metadata may be any that a source reports.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        check_name(name)?;
        self.0.insert(name.to_owned(), None);
        Ok(())
    }

    /// Adds changes that were made after these.
    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each name with its new value, or `None` for a removal.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_deref()))
    }
}

impl TryFrom<BTreeMap<String, Option<String>>> for MetadataChanges {
    type Error = crate::Error;

    fn try_from(changes: BTreeMap<String, Option<String>>) -> Result<Self> {
        for (name, value) in &changes {
            match value {
                Some(value) => check(name, value)?,
                None => check_name(name)?,
            }
        }
        Ok(Self(changes))
    }
}

fn require(holds: bool, name: &str, rule: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Errno::Invalid.because(format_args!("{name:?}: {rule}"))) }
}

fn check_name(name: &str) -> Result<()> {
    let is_ours = name == Metadata::CHANGE_ID || name == Metadata::AZURE_CHANGE_ID;
    require(!is_ours, name, "Mirage keeps this name for itself")?;
    require(name != Metadata::LOCK, name, "a lock can only be changed at the source")?;
    let own_part = name.strip_prefix(Metadata::TAG).or(name.strip_prefix(Metadata::USER));
    if let Some(own_part) = own_part {
        let is_line = !own_part.is_empty() && !own_part.contains(char::is_control);
        return require(is_line && name.len() <= MAX_VALUE, name, "this is not a valid name");
    }
    let known = [&Metadata::PORTABLE[..], &Metadata::PROTECTIVE, &Metadata::OTHER].concat();
    let names = known.join(", ");
    require(
        known.contains(&name),
        name,
        format_args!("no such attribute; there are {names}, tag.NAME and user.NAME"),
    )
}

fn check(name: &str, value: &str) -> Result<()> {
    check_name(name)?;
    if let Some(tag) = name.strip_prefix(Metadata::TAG) {
        require(!tag.starts_with("aws:"), name, "tags that begin with 'aws:' are reserved")?;
        check_tag_text(name, tag, MAX_TAG_NAME)?;
        return check_tag_text(name, value, MAX_TAG_VALUE);
    }
    if let Some(user) = name.strip_prefix(Metadata::USER) {
        let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.');
        require(user.chars().all(is_allowed), name, "a name has only a-z, 0-9, '-', '_' and '.'")?;
    }
    let is_printable = value.chars().all(|c| matches!(c, ' '..='~'));
    require(is_printable, name, "a value has only printable ASCII characters")?;
    require(!value.is_empty(), name, "the value is empty")?;
    require(value.trim() == value, name, "a value cannot begin or end with a space")?;
    require(value.len() <= MAX_VALUE, name, format_args!("a value has at most {MAX_VALUE} bytes"))?;
    match name {
        Metadata::ENCRYPTION => {
            let is_known = matches!(value, "AES256" | "aws:kms" | "aws:kms:dsse");
            require(is_known, name, "it is AES256, aws:kms or aws:kms:dsse")
        }
        Metadata::BUCKET_KEY => {
            require(matches!(value, "true" | "false"), name, "it is true or false")
        }
        _ => Ok(()),
    }
}

fn check_tag_text(name: &str, text: &str, longest: usize) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || " +-=._:/@".contains(c);
    let rule = "a tag has only letters, digits, spaces and + - = . _ : / @";
    require(text.chars().all(is_allowed), name, rule)?;
    require(
        text.encode_utf16().count() <= longest,
        name,
        format_args!(
            "a tag's name has at most {MAX_TAG_NAME} characters, and its value {MAX_TAG_VALUE}"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_change_is_refused_with_its_cause() {
        for (name, value, cause) in [
            ("colour", "red", "no such attribute"),
            ("content-type", "a\r\nx-amz-acl: public-read", "printable"),
            ("content-type", "", "empty"),
            ("user.Owner", "me", "only a-z"),
            ("user.", "me", "not a valid name"),
            ("user.mirage-change", "1", "for itself"),
            ("tag.a&b", "c", "only letters"),
            ("tag.a", &"x".repeat(257), "at most"),
            ("encryption", "rot13", "AES256"),
            ("lock", "none", "at the source"),
        ] {
            let error = MetadataChanges::default().set(name, value).unwrap_err();
            assert!(error.to_string().contains(cause), "{name}: {error}");
        }
    }

    #[test]
    fn a_copy_gets_only_what_describes_the_content() {
        let names = ["acl", "content-type", "kms-key", "storage-class", "tag.a", "user.a"];
        let original: Metadata = names.into_iter().map(|name| (name, "x")).collect();
        let mut copy = Metadata::default();
        copy.apply(&original.carried(Metadata::is_portable).unwrap());
        assert_eq!(copy, Metadata::from_iter([("content-type", "x"), ("user.a", "x")]));
    }

    #[test]
    fn a_key_goes_with_its_encryption() {
        let mut metadata = Metadata::from_iter([("encryption", "aws:kms"), ("kms-key", "k")]);
        let mut changes = MetadataChanges::default();
        changes.set("encryption", "AES256").unwrap();
        metadata.apply(&changes);
        assert_eq!(metadata, Metadata::from_iter([("encryption", "AES256")]));
    }

    #[test]
    fn an_eleventh_tag_is_too_many() {
        let tags = |count| (0..count).map(|n| (format!("tag.{n}"), "")).collect::<Metadata>();
        assert!(tags(10).check_limits().is_ok() && tags(11).check_limits().is_err());
    }
}

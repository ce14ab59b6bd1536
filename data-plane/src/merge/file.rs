//! The merge of one file: its bytes by lines, and its kind, mode, target and attributes whole.

use std::{collections::HashMap, sync::Arc};

use mirage_types::{Kind, MetadataChanges, Result};

use crate::{
    files::{
        Flow, Operation, facts,
        texts::{self, Sides, Text},
    },
    lines::Side,
    store::{FileState, LogId},
};

/// What becomes of our file.
pub(super) enum Verdict {
    Keep,
    Remove,
    /// As in a [`Put`](crate::files::placing::Put).
    Put(Box<FileState>, Option<Text>),
}

pub(super) struct Outcome {
    pub(super) verdict: Verdict,
    /// Set if the sides are in conflict. The verdict is then the favoured side's, or else ours.
    pub(super) conflict: Option<String>,
}

/// The contents that this operation has made, which cannot be read before it commits, as what they were made from.
pub(super) type Unstored = HashMap<LogId, Text>;

pub(super) struct Judge<'a, 'b> {
    pub(super) op: &'b Operation<'a>,
    pub(super) unstored: &'b Unstored,
    pub(super) favoured: Option<Side>,
    /// Whether the file's source keeps modes.
    pub(super) keeps_modes: bool,
}

fn whole(theirs: Option<&FileState>) -> Verdict {
    match theirs {
        Some(file) => Verdict::Put(Box::new(file.clone()), Text::of(file)),
        None => Verdict::Remove,
    }
}

fn clean(verdict: Verdict) -> Outcome {
    Outcome { verdict, conflict: None }
}

/// The attributes that `file` has staged and `base` has not.
fn new_attributes<'a>(
    base: &'a FileState,
    file: &'a FileState,
) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    file.metadata.iter().filter(|change| base.metadata.iter().all(|old| old != *change))
}

impl Judge<'_, '_> {
    fn text(&self, file: &FileState) -> Option<Text> {
        let made = file.content.and_then(|content| self.unstored.get(&content.log?));
        made.cloned().or_else(|| Text::of(file))
    }

    /// Whether two files of one kind have the same bytes, or the same target.
    fn has_same_bytes(&self, one: &FileState, other: &FileState) -> Flow<bool> {
        if one.is_directory() || (one.source.is_some() && one.source == other.source) {
            return Ok(true);
        }
        match (self.text(one), self.text(other)) {
            (Some(one), Some(other)) => texts::are_same(self.op, &one, &other),
            _ => Ok(one.target.is_some() && one.target == other.target),
        }
    }

    /// A file's mode, unless its source has lost that.
    fn mode(&self, file: &FileState) -> Option<u32> {
        file.mode.filter(|_| self.keeps_modes || file.inode.is_some() || file.source.is_none())
    }

    /// Whether `file` is as `base` was, but perhaps for its time.
    pub(super) fn is_unchanged(
        &self,
        base: Option<&FileState>,
        file: Option<&FileState>,
    ) -> Flow<bool> {
        let (Some(base), Some(file)) = (base, file) else {
            return Ok(base.is_none() && file.is_none());
        };
        let has_new_mode = base.mode.zip(self.mode(file)).is_some_and(|(old, new)| old != new);
        if base.kind != file.kind || has_new_mode || new_attributes(base, file).next().is_some() {
            return Ok(false);
        }
        self.has_same_bytes(base, file)
    }

    fn conflict(&self, why: &str, theirs: Option<&FileState>) -> Outcome {
        let verdict =
            if self.favoured == Some(Side::Theirs) { whole(theirs) } else { Verdict::Keep };
        Outcome { verdict, conflict: Some(why.to_owned()) }
    }

    pub(super) fn merge(
        &self,
        base: Option<&FileState>,
        ours: Option<&FileState>,
        theirs: Option<&FileState>,
    ) -> Flow<Outcome> {
        let is_directory = |file: Option<&FileState>| file.is_some_and(FileState::is_directory);
        match (base, ours, theirs) {
            (_, None, None) => return Ok(clean(Verdict::Keep)),
            // What is in a directory decides whether it stays.
            (_, _, None) if is_directory(base) && is_directory(ours) => {
                return Ok(clean(Verdict::Remove));
            }
            (_, None, _) if is_directory(base) && is_directory(theirs) => {
                return Ok(clean(Verdict::Keep));
            }
            (Some(base), Some(ours), Some(theirs))
                if base.kind == ours.kind && base.kind == theirs.kind =>
            {
                return self.merge_parts(base, ours, theirs);
            }
            (_, Some(ours), Some(theirs)) if ours.is_directory() && theirs.is_directory() => {
                // Neither side has let in anyone whom the other has kept out.
                let mode = ours.mode.into_iter().chain(theirs.mode).reduce(|a, b| a & b);
                let directory = Box::new(FileState { mode, ..FileState::of(Kind::Directory) });
                return Ok(clean(if mode == ours.mode {
                    Verdict::Keep
                } else {
                    Verdict::Put(directory, None)
                }));
            }
            _ => {}
        }
        if self.is_unchanged(base, ours)? {
            return Ok(clean(whole(theirs)));
        }
        if self.is_unchanged(base, theirs)? || self.is_unchanged(theirs, ours)? {
            return Ok(clean(Verdict::Keep));
        }
        let why = match (base, ours, theirs) {
            (None, ..) => "both sides made it",
            (_, None, _) => "it was deleted here, and changed in the fork",
            (_, _, None) => "it was changed here, and deleted in the fork",
            _ => "both sides changed it, and one made it another kind of file",
        };
        Ok(self.conflict(why, theirs))
    }

    /// Merges three files of one kind.
    fn merge_parts(&self, base: &FileState, ours: &FileState, theirs: &FileState) -> Flow<Outcome> {
        let takes_theirs = self.favoured == Some(Side::Theirs);
        let mut file = FileState::of(ours.kind);
        let (mut conflict, bytes) = self.merge_bytes([base, ours, theirs], &mut file)?;

        let our_mode = self.mode(ours).or(base.mode);
        let base_mode = base.mode.or(our_mode);
        if self.mode(theirs).is_some() && theirs.mode != base_mode && theirs.mode != our_mode {
            let is_contested = our_mode != base_mode;
            file.mode = theirs.mode.filter(|_| !is_contested || takes_theirs);
            conflict = conflict.or(is_contested.then(|| "both sides changed its mode".to_owned()));
        }
        for (name, value) in new_attributes(base, theirs) {
            let is_contested =
                new_attributes(base, ours).any(|(own, other)| own == name && other != value);
            if !is_contested || takes_theirs {
                change_attribute(&mut file.metadata, name, value)?;
            }
            conflict = conflict.or(is_contested.then(|| format!("both sides changed its {name}")));
        }
        if theirs.dated && theirs.modified != base.modified {
            file.dated = true;
            file.modified = theirs.modified;
        }
        let is_kept = bytes.is_none() && file == FileState::of(ours.kind);
        let verdict = if is_kept { Verdict::Keep } else { Verdict::Put(Box::new(file), bytes) };
        Ok(Outcome { verdict, conflict })
    }

    /// The conflict and the new bytes, if there are any. A new target goes in `file`.
    fn merge_bytes(
        &self,
        [base, ours, theirs]: [&FileState; 3],
        file: &mut FileState,
    ) -> Flow<(Option<String>, Option<Text>)> {
        let mut take_theirs = || {
            file.target.clone_from(&theirs.target);
            file.appended.clone_from(&theirs.appended);
            Text::of(theirs)
        };
        let is_same_content = base.content.is_some() && base.content == theirs.content;
        let is_same_source = base.source.is_some() && base.source == theirs.source;
        let is_same_target = base.target.is_some() && base.target == theirs.target;
        if is_same_content || is_same_source || is_same_target {
            return Ok((None, None));
        }
        if self.has_same_bytes(base, ours)? {
            return Ok((None, take_theirs()));
        }
        if self.has_same_bytes(ours, theirs)? || self.has_same_bytes(base, theirs)? {
            return Ok((None, None));
        }
        let mut why = "they gave it different targets";
        if let (Some(base), Some(ours), Some(theirs)) =
            (self.text(base), self.text(ours), self.text(theirs))
        {
            let sides = |favoured| {
                Arc::new(Sides {
                    base: base.clone(),
                    ours: ours.clone(),
                    theirs: theirs.clone(),
                    favoured,
                })
            };
            match facts::merged(self.op, &sides(None))? {
                Ok(_) => return Ok((None, Some(Text::Merged(sides(None))))),
                Err(cause) => why = cause,
            }
            if self.favoured.is_some() && facts::merged(self.op, &sides(self.favoured))?.is_ok() {
                return Ok((Some(why.to_owned()), Some(Text::Merged(sides(self.favoured)))));
            }
        }
        let bytes = if self.favoured == Some(Side::Theirs) { take_theirs() } else { None };
        Ok((Some(format!("both sides changed it, and {why}")), bytes))
    }
}

fn change_attribute(changes: &mut MetadataChanges, name: &str, value: Option<&str>) -> Result<()> {
    match value {
        Some(value) => changes.set(name, value),
        None => changes.remove(name),
    }
}

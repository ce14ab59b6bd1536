//! A file's mode, owner and group, and giving them to the file that takes its place.

use mirage_types::{Errno, Result};
use openssh_sftp_client::{
    file::File,
    metadata::{MetaData, MetaDataBuilder},
};
use serde::{Deserialize, Serialize};

use super::connection::{Connection, failure};
use crate::metadata::Loss;

const SET_USER_ID: u16 = 0o4000;
const SET_GROUP_ID: u16 = 0o2000;

/// Who may do what with a file, as far as the server says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rights {
    mode: Option<u16>,
    /// The ids of the user and the group.
    owner: Option<(u32, u32)>,
}

impl Rights {
    pub(super) fn of(found: MetaData) -> Self {
        let mode = found.permissions().map(|mode| (mode.as_raw().bits() & 0o7777) as u16);
        Self { mode, owner: found.uid().zip(found.gid()) }
    }

    pub(super) fn sets_an_id(self) -> bool {
        self.mode.is_some_and(|mode| mode & (SET_USER_ID | SET_GROUP_ID) != 0)
    }

    /// As much of the mode as gives nobody more, on a file that has another user or group.
    fn mode_under(self, owner: Option<(u32, u32)>) -> Option<u16> {
        let mut mode = self.mode?;
        let (Some(old), Some(new)) = (self.owner, owner) else { return Some(mode) };
        if old.0 != new.0 {
            mode &= !SET_USER_ID;
        }
        if old.1 != new.1 {
            let common = (mode >> 3) & mode & 0o7;
            mode = (mode & !(SET_GROUP_ID | 0o77)) | (common << 3) | common;
        }
        Some(mode)
    }

    /// Gives them to the open file at `path`. Only root may give a file away, so anyone else comes to
    /// own it, as with `sed -i`. Any further change in who may do what is a loss.
    pub(super) async fn give_to(
        self,
        connection: &Connection,
        path: &str,
        file: &mut File,
        loss: Loss,
    ) -> Result<()> {
        let mut now = Self::at(connection, path).await?;
        if let (Some((user, group)), Some((own_user, _))) = (self.owner, now.owner) {
            for owner in [(user, group), (own_user, group)] {
                if now.owner == self.owner || now.owner == Some(owner) {
                    break;
                }
                // A refusal shows in the next look, as does a server that only pretends.
                let _ = file.set_metadata(MetaDataBuilder::new().id(owner).create()).await;
                now = Self::at(connection, path).await?;
            }
        }
        let mode = self.mode_under(now.owner);
        if let Some(mode) = mode.filter(|_| mode != now.mode) {
            let _ = file.set_permissions(mode.into()).await;
            now = Self::at(connection, path).await?;
        }
        if self.mode.is_none() || now.mode == self.mode {
            return Ok(());
        }
        let lost = if mode == self.mode { "mode" } else { "owner and group" };
        let why = format!("the server does not let this user keep the file's {lost}");
        loss.permit(Errno::NotPermitted.because(why))
    }

    /// The library does not describe a file that is open only for writing, so this goes by its path.
    async fn at(connection: &Connection, path: &str) -> Result<Self> {
        Ok(Self::of(connection.sftp.fs().symlink_metadata(path).await.map_err(failure)?))
    }
}

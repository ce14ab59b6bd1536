//! Making a file appear whole, with the mode and the owner of the one that it replaces.

use std::time::Duration;

use futures::TryStreamExt;
use mirage_types::{Errno, Error, Metadata, Result, path};
use openssh_sftp_client::{
    UnixTimeStamp,
    file::{File, TokioCompatFile},
    metadata::{MetaData, MetaDataBuilder},
};
use tokio::io::AsyncWriteExt;

use super::{
    connection::{Connection, failure},
    files::Server,
    files::stat,
    rights::Rights,
};
use crate::{
    Found,
    adapter::{Description, Files, Upload, staging},
};

/// The attribute in which a moved file's [`Rights`] travel to its new name. It is never shown.
const RIGHTS: &str = "rights";

/// The name of an upload's file, where the upload is a closed directory.
const ENCLOSED: &str = "content";

pub(super) async fn describe(server: &Server, key: &str) -> Result<Option<Description>> {
    if !matches!(server.lookup(key).await?, Found::At(stat) if stat.is_file()) {
        return Ok(None);
    }
    let connection = server.connect("stat").await?;
    let Some(found) = server.lstat(connection.sftp.fs(), key).await? else { return Ok(None) };
    let rights = serde_json::to_string(&Rights::of(found)).map_err(|it| Errno::Io.because(it))?;
    let metadata = Metadata::from_iter([(RIGHTS, rights)]);
    Ok(Some(Description { version: stat(found).version, metadata, change_id: None }))
}

/// The rights of the file that the content was moved from, or else of the one that it replaces.
async fn rights_to_keep(server: &Server, upload: &Upload<'_>) -> Result<Option<Rights>> {
    let metadata = match upload.original().await? {
        Some(original) => Some(original),
        None if upload.current.is_none() => None,
        None => describe(server, &upload.change.key).await?.map(|replaced| replaced.metadata),
    };
    Ok(metadata.and_then(|metadata| serde_json::from_str(metadata.get(RIGHTS)?).ok()))
}

pub(super) async fn put(server: &Server, upload: &Upload<'_>) -> Result<String> {
    let key = &upload.change.key;
    let rights = rights_to_keep(server, upload).await?;
    if upload.current.is_none() {
        make_directory(server, path::split(key).0).await?;
    }
    let staged = staging::key(upload.change);
    // It is made anew, so that a link which has its name leads nowhere.
    remove_upload(server, &staged).await?;
    let staged = server.path(&staged);
    let connection = server.connect("write").await?;
    let temporary = match rights {
        Some(_) => enclose(&connection, &staged).await?,
        None => staged.clone(),
    };
    let mut options = connection.sftp.options();
    let mut file = options.write(true).create_new(true).open(&temporary).await.map_err(failure)?;
    if let Some(rights) = rights {
        rights.give_to(&connection, &temporary, &mut file, server.loss).await?;
    }
    send(&file, upload).await?;
    // A write clears the bits that set a user or a group.
    if let Some(rights) = rights.filter(|rights| rights.sets_an_id()) {
        rights.give_to(&connection, &temporary, &mut file, server.loss).await?;
    }
    if connection.sftp.support_fsync() {
        file.sync_all().await.map_err(failure)?;
    }
    file.close().await.map_err(failure)?;
    let written = stat(backdate(&connection, &temporary, upload).await?);
    if written.size != Some(upload.size()) {
        return Err(Errno::Io.because("the file that was just written is not whole"));
    }
    upload.confirm().await?;
    upload.begin_commit();
    connection.sftp.fs().rename(&temporary, server.path(key)).await.map_err(failure)?;
    if rights.is_some()
        && let Err(error) = connection.sftp.fs().remove_dir(&staged).await
    {
        tracing::warn!(key, %error, "cannot remove the directory of an upload");
    }
    Ok(written.version.unwrap_or_default())
}

/// Makes a directory that only this user can enter, and gives the path for a file in it.
///
/// Whoever opens a file before its mode is set can go on reading it. The library can make a directory
/// with a mode, but not a file.
async fn enclose(connection: &Connection, directory: &str) -> Result<String> {
    let mut fs = connection.sftp.fs();
    fs.dir_builder().permissions(0o700.into()).create(directory).await.map_err(failure)?;
    Ok(path::join(directory, ENCLOSED))
}

/// Removes an upload, and says whether its file was still there.
pub(super) async fn remove_upload(server: &Server, key: &str) -> Result<bool> {
    let connection = server.connect("delete").await?;
    let Some(found) = server.lstat(connection.sftp.fs(), key).await? else { return Ok(false) };
    if !stat(found).is_dir() {
        return remove_file(server, key).await;
    }
    let was_waiting = remove_file(server, &path::join(key, ENCLOSED)).await?;
    connection.sftp.fs().remove_dir(server.path(key)).await.map_err(failure)?;
    Ok(was_waiting)
}

/// Writes from the start to the end, since a server that passes a file on to a store cannot seek.
async fn send(file: &File, upload: &Upload<'_>) -> Result<()> {
    // This keeps several writes under way, in their order.
    let mut writer = Box::pin(TokioCompatFile::new(file.clone()));
    let mut chunks = upload.chunks();
    while let Some(chunk) = chunks.try_next().await? {
        writer.write_all(&chunk).await.map_err(write_failure)?;
    }
    writer.flush().await.map_err(write_failure)
}

fn write_failure(error: std::io::Error) -> Error {
    match error.downcast() {
        Ok(of_sftp) => failure(of_sftp),
        Err(other) => Errno::Io.because(format_args!("SFTP: {other}")),
    }
}

/// Gives an upload a time that is over by the server's clock, and later than that of the file that it
/// replaces. Then no later write, by anyone, can have its version. Gives the upload's metadata.
async fn backdate(connection: &Connection, path: &str, upload: &Upload<'_>) -> Result<MetaData> {
    let mut fs = connection.sftp.fs();
    let written = fs.symlink_metadata(path).await.map_err(failure)?;
    let Some(now) = written.modified().map(|time| i64::from(time.into_raw())) else {
        return Ok(written);
    };
    let mut second = now - 1;
    let replaced = upload.current.and_then(|old| old.modified).map(|time| time.as_second());
    if let Some(replaced) = replaced.filter(|replaced| (second..=now).contains(replaced)) {
        second = replaced + 1;
        tokio::time::sleep(Duration::from_secs((second + 1 - now).unsigned_abs())).await;
    }
    if let Some(time) = u32::try_from(second).ok().and_then(UnixTimeStamp::from_raw)
        && let Err(error) =
            fs.set_metadata(path, MetaDataBuilder::new().time(time, time).create()).await
    {
        tracing::debug!(path, %error, "the server does not take a file's time");
    }
    fs.symlink_metadata(path).await.map_err(failure)
}

/// Says whether there was a file.
pub(super) async fn remove_file(server: &Server, key: &str) -> Result<bool> {
    let connection = server.connect("delete").await?;
    match connection.sftp.fs().remove_file(server.path(key)).await.map_err(failure) {
        Err(error) if error.is_absent() => Ok(false),
        removed => removed.map(|()| true),
    }
}

pub(super) async fn make_directory(server: &Server, key: &str) -> Result<()> {
    if server.is_directory(key).await? {
        return Ok(());
    }
    let connection = server.connect("mkdir").await?;
    for end in key.match_indices('/').map(|(slash, _)| slash).chain([key.len()]) {
        let step = &key[..end];
        // It may be there already, and the protocol has no error that says so.
        let made = connection.sftp.fs().create_dir(server.path(step)).await.map_err(failure);
        match server.lstat(connection.sftp.fs(), step).await? {
            Some(found) if stat(found).is_dir() => {}
            Some(_) => return Err(Errno::NotADirectory.into()),
            None => {
                return made.and(Err(Errno::Io.because("the server did not make the directory")));
            }
        }
    }
    Ok(())
}

pub(super) async fn remove_directory(server: &Server, key: &str) -> Result<()> {
    if !server.is_directory(key).await? {
        return Ok(());
    }
    let mut uploads = Vec::new();
    let mut entries = server.entries(key).await?;
    while let Some((name, _)) = entries.try_next().await? {
        if !staging::is_upload(&name) {
            return Ok(());
        }
        uploads.push(name);
    }
    // If one of these is still being written, its sync fails and its change stays staged.
    for name in uploads {
        remove_upload(server, &path::join(key, &name)).await?;
    }
    let connection = server.connect("rmdir").await?;
    match connection.sftp.fs().remove_dir(server.path(key)).await.map_err(failure) {
        Err(error) if !error.is_absent() => {
            let has_gained_entries = server.entries(key).await?.try_next().await?.is_some();
            if has_gained_entries { Ok(()) } else { Err(error) }
        }
        _ => Ok(()),
    }
}

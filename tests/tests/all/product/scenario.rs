//! The scenario that every SDK passes, here through the Rust one, against two servers and MinIO.

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use mirage_sdk::{
    Client, Destination, Event, Mode, MountSpec, Range, Resolution, Result, Script, SyncOutcome,
    Workspace, WorkspaceSpec, WriteOptions,
};
use mirage_tests::{Layout, Mirage, Store, block_on, eventually, setting};

async fn mount(client: &Client) -> Result<Workspace> {
    let (source, prefix) = ("s3://data".into(), "/s3".into());
    let mounts = vec![MountSpec { source, prefix, mode: Some(Mode::Write), ..Default::default() }];
    let info = client.create_workspace(WorkspaceSpec { mounts, ..Default::default() }).await?;
    Ok(client.workspace(info.id))
}

async fn stream_in(workspace: &Workspace, content: &Bytes) -> Result<Option<u64>> {
    let mut upload = workspace.upload(Destination::Path("/s3/big".into()), WriteOptions::default());
    for piece in content.chunks(1 << 20) {
        upload.send(content.slice_ref(piece)).await?;
    }
    Ok(upload.finish(false).await?.size)
}

async fn assert_streams_out(workspace: &Workspace, mut expected: &[u8]) -> Result<()> {
    let (_, mut chunks) = workspace.read("/s3/big", Range::From(0), None).await?;
    while let Some(chunk) = chunks.try_next().await? {
        expected = expected.strip_prefix(&*chunk).expect("other bytes came out");
    }
    assert_eq!(expected.len(), 0);
    Ok(())
}

/// The paths that are in conflict.
async fn sync(workspace: &Workspace, resolution: Resolution) -> Result<Vec<String>> {
    let steps: Vec<_> = workspace.sync(Vec::new(), resolution).await?.try_collect().await?;
    let results = steps.into_iter().flat_map(|step| step.results);
    let conflicts = results.filter(|it| matches!(it.outcome, SyncOutcome::Conflict { .. }));
    Ok(conflicts.map(|it| it.path).collect())
}

#[test]
#[ignore = "needs MinIO"]
fn mount_stream_exec_cancel_conflict_and_sync() -> Result<()> {
    let store = Store::minio();
    let mirage = Mirage::start(Layout::Separate, store.endpoint());
    let [data, command] = mirage.addresses();
    let client = block_on(async { Client::connect(data, command) })?;
    let workspace = block_on(mount(&client))?;

    let size = setting("MIRAGE_SCENARIO_MB", 100) * 1_000_000;
    // The pieces of the upload are of another size, so no two of them are alike.
    let block: Vec<u8> = (0..1_000_000).map(|_| fastrand::u8(..)).collect();
    let content = Bytes::from(block.repeat(size as usize / block.len()));
    assert_eq!(block_on(stream_in(&workspace, &content))?, Some(size));

    let counted =
        block_on(workspace.exec(Script::new("wc -c < /s3/big | tee /s3/note"), "", None))?;
    assert_eq!((counted.stdout, counted.exit_code), (format!("{size}\n").into(), 0));

    let running = || block_on(client.overview()).unwrap().workspaces[0].running.len();
    let script = Script::new("echo up; sleep 600; touch /s3/late");
    let mut events = block_on(workspace.stream_exec(script, stream::empty()))?;
    assert!(matches!(block_on(events.try_next())?, Some(Event::Stdout(line)) if line == "up\n"));
    eventually("the script shows", || running() == 1);
    drop(events);
    eventually("the script has stopped", || running() == 0);

    store.put("note", "theirs\n");
    assert_eq!(block_on(sync(&workspace, Resolution::Report))?, ["/s3/note"]);
    assert_eq!(store.text("note").unwrap(), "theirs\n");

    assert!(block_on(sync(&workspace, Resolution::Ours))?.is_empty());
    assert_eq!(store.keys(), ["big", "note"]);
    assert_eq!(store.text("note").unwrap(), format!("{size}\n"));
    block_on(assert_streams_out(&block_on(mount(&client))?, &content))
}

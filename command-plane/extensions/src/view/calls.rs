//! Turning one file into its view, and back.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use mirage_proto::{
    MAX_CHUNK,
    v1::{
        self, render_view_request, store_view_request,
        view_provider_service_client::ViewProviderServiceClient,
    },
};
use mirage_runtime::{
    CreateOptions, Errno, FileSystem, Opened, Range, Result, Source, Stat, Wanted,
};
use mirage_types::{CustomView, DEFAULT_MAX_FILE_SIZE, ProviderEndpoint};

use crate::{
    local::too_large,
    provider::{Exchange, Origin},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A view of one path.
pub(super) struct Target {
    pub(super) files: Arc<dyn FileSystem>,
    pub(super) origin: Origin,
    pub(super) view: CustomView,
    /// The path of the stored file.
    pub(super) path: String,
    /// What was there when the view was looked up. A writable view's file need not exist yet.
    pub(super) stat: Option<Stat>,
}

/// `source`, which fails once it passes `max_size` bytes.
fn bounded(mut source: impl Source + 'static, max_size: u64) -> Box<dyn Source> {
    let mut size = 0;
    Box::new(move || {
        let bytes = source.next()?;
        size += bytes.as_ref().map_or(0, Bytes::len) as u64;
        if size > max_size {
            return Err(too_large(max_size));
        }
        Ok(bytes)
    })
}

fn send_all(mut bytes: Bytes, send: impl Fn(Bytes) -> Result<()>) -> Result<()> {
    while !bytes.is_empty() {
        send(bytes.split_to(bytes.len().min(MAX_CHUNK)))?;
    }
    Ok(())
}

fn forward(source: &mut dyn Source, send: impl Fn(Bytes) -> Result<()>) -> Result<()> {
    while let Some(bytes) = source.next()? {
        send_all(bytes, &send)?;
    }
    Ok(())
}

/// The bytes of a call's replies. The first are waited for, so that a refusal fails the open.
fn answer<T: Send + 'static>(
    mut exchange: Exchange<T>,
    data: fn(&T) -> Bytes,
) -> Result<impl Source> {
    let mut next = move || -> Result<Option<Bytes>> {
        let reply = exchange.next_where(|reply| !data(reply).is_empty())?;
        Ok(reply.as_ref().map(data))
    };
    let mut first = Some(next()?);
    Ok(move || match first.take() {
        Some(first) => Ok(first),
        None => next(),
    })
}

impl Target {
    pub(super) fn max_size(&self) -> u64 {
        self.view.max_file_size.unwrap_or(DEFAULT_MAX_FILE_SIZE)
    }

    fn idle_timeout(&self) -> Duration {
        self.view.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn endpoint(&self) -> Result<&ProviderEndpoint> {
        match &self.view.provider {
            Some(endpoint) => Ok(endpoint),
            None => Err(Errno::Io.because("the view has no provider").into()),
        }
    }

    /// The first message of a call.
    fn start(&self) -> v1::ViewStart {
        v1::ViewStart {
            name: self.view.name.clone(),
            extension: self.view.extension.clone(),
            path: self.path.clone(),
            tenant: self.origin.tenant.clone(),
            workspace: self.origin.workspace.clone(),
        }
    }

    /// The stored bytes, at the version that was looked up.
    fn stored(&self) -> Result<Box<dyn Source>> {
        let Some(seen) = &self.stat else { return Ok(Box::new(|| Ok(None))) };
        if seen.size.is_some_and(|size| size > self.max_size()) {
            return Err(too_large(self.max_size()));
        }
        let wanted = Wanted { path: self.path.clone(), seen: Some(seen.clone()) };
        let Opened { stat, mut source } = self.files.read(wanted, Range::ALL)?;
        if stat.version != seen.version {
            return Err(Errno::Stale.because("the file changed while its view was open").into());
        }
        Ok(bounded(move || source.next(), self.max_size()))
    }

    pub(super) fn render(&self) -> Result<Box<dyn Source>> {
        use render_view_request::Event;
        let endpoint = self.endpoint()?;
        let start = self.start();
        let mut stored = self.stored()?;
        let exchange = Exchange::open(
            endpoint,
            Some(self.idle_timeout()),
            move |requests| {
                let send = |event| requests.send(v1::RenderViewRequest { event: Some(event) });
                send(Event::Start(start))?;
                forward(&mut *stored, |bytes| send(Event::Stored(bytes)))
            },
            async |link, requests| ViewProviderServiceClient::new(link).render_view(requests).await,
        )?;
        Ok(bounded(answer(exchange, |reply| reply.data.clone())?, self.max_size()))
    }

    /// Replaces the file with what the provider makes of `edited`, all or nothing.
    pub(super) fn store(&self, edited: Bytes, umask: u32) -> Result<()> {
        use store_view_request::Event;
        let endpoint = self.endpoint()?;
        let start = self.start();
        let mut stored = self.stored()?;
        let exchange = Exchange::open(
            endpoint,
            Some(self.idle_timeout()),
            move |requests| {
                let send = |event| requests.send(v1::StoreViewRequest { event: Some(event) });
                send(Event::Start(start))?;
                forward(&mut *stored, |bytes| send(Event::Stored(bytes)))?;
                send_all(edited, |bytes| send(Event::Edited(bytes)))
            },
            async |link, requests| ViewProviderServiceClient::new(link).store_view(requests).await,
        )?;
        let mut content = bounded(answer(exchange, |reply| reply.data.clone())?, self.max_size());
        let made_from = self.stat.as_ref().and_then(|stat| stat.version.clone());
        let options =
            CreateOptions { made_from, exclusive: self.stat.is_none(), ..Default::default() };
        let sink = self.files.create(&self.path, options, umask)?;
        forward(&mut *content, |bytes| sink.write(bytes))?;
        sink.close()
    }
}

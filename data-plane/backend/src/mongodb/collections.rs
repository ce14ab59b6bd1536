//! Listing, describing and reading collections.

use std::sync::Arc;

use async_stream::try_stream;
use async_trait::async_trait;
use futures::TryStreamExt;
use mirage_types::{Access, Errno, Error, Result};
use mongodb::{
    Client, Collection,
    bson::{Document, doc},
    error::ErrorKind,
    options::{ClientOptions, Collation, ConnectionString, ServerAddress, Tls, TlsOptions},
};
use serde::Deserialize;
use tokio::{
    sync::{OnceCell, Semaphore},
    time::timeout,
};

use super::{filter, spelling};
use crate::{
    Backend, ByteStream,
    address::is_loopback,
    database::{
        Column, Database, Description, Format, Rows, TURN_TIMEOUT, Table, Tables, csv_line,
        gathered, readers_of,
    },
    layout::laid_out,
    meter::{self, Cost},
    remote::{CONNECT_TIMEOUT, one_line},
};

const OWN_DATABASES: [&str; 3] = ["admin", "config", "local"];

/// A collection whose documents are maps, with a field for each key, has more.
const MAX_COLUMNS: usize = 10_000;

/// The codes for a command that is not allowed, and for a wrong password.
const DENIALS: [i32; 2] = [13, 18];

struct MongoDb {
    url: ConnectionString,
    password: Option<String>,
    client: OnceCell<Client>,
    readers: Semaphore,
}

/// A field of some of a collection's documents.
#[derive(Deserialize)]
struct Field {
    #[serde(rename = "_id")]
    name: String,
    types: Vec<String>,
    /// How many documents have it.
    count: i64,
}

pub(super) fn open(url: &str, access: &Access) -> Result<Arc<dyn Backend>> {
    laid_out(url, access, || {
        Ok(Tables::new(MongoDb {
            url: ConnectionString::parse(url).map_err(explain)?,
            password: access.secrets.get("password").cloned(),
            client: OnceCell::new(),
            readers: Semaphore::new(readers_of(access)?),
        }))
    })
}

fn explain(error: mongodb::error::Error) -> Error {
    let errno = match &*error.kind {
        ErrorKind::Authentication { .. } => Errno::AccessDenied,
        ErrorKind::Command(refusal) if DENIALS.contains(&refusal.code) => Errno::AccessDenied,
        ErrorKind::InvalidArgument { .. } => Errno::Invalid,
        ErrorKind::ServerSelection { .. } | ErrorKind::DnsResolve { .. } => Errno::Unreachable,
        _ => Errno::Io,
    };
    errno.because(format_args!("MongoDB: {}", one_line(&error.kind.to_string())))
}

fn is_local(address: &ServerAddress) -> bool {
    let ServerAddress::Tcp { host, .. } = address else { return true };
    is_loopback(host)
}

impl MongoDb {
    async fn client(&self, operation: &str) -> Result<&Client> {
        meter::add(Cost::Request("mongodb", operation));
        let connect = async || {
            let mut options = ClientOptions::parse(self.url.clone()).await?;
            if let Some(credential) = &mut options.credential {
                credential.password = self.password.clone();
            }
            if options.tls.is_none() && !options.hosts.iter().all(is_local) {
                options.tls = Some(Tls::Enabled(TlsOptions::default()));
            }
            options.app_name.get_or_insert("mirage".to_owned());
            options.connect_timeout.get_or_insert(CONNECT_TIMEOUT);
            options.server_selection_timeout.get_or_insert(2 * CONNECT_TIMEOUT);
            Client::with_options(options)
        };
        self.client.get_or_try_init(connect).await.map_err(explain)
    }

    fn shows(&self, database: &str) -> bool {
        match &self.url.default_database {
            Some(only) => only == database,
            // The server refuses some names, and says which it has.
            None => {
                !OWN_DATABASES.contains(&database)
                    && !database.contains([' ', '.', '"', '$', '/', '\\'])
            }
        }
    }

    async fn collection(&self, table: &Table, operation: &str) -> Result<Collection<Document>> {
        Ok(self.client(operation).await?.database(&table.schema).collection(&table.name))
    }

    /// Every field of a collection, in about the order that its documents have them.
    async fn columns(&self, table: &Table) -> Result<Vec<Column>> {
        let collection = self.collection(table, "catalog").await?;
        let pipeline = [
            doc! { "$project": { "field": { "$objectToArray": "$$ROOT" } } },
            doc! { "$unwind": { "path": "$field", "includeArrayIndex": "place" } },
            doc! { "$group": {
                "_id": "$field.k",
                "types": { "$addToSet": { "$type": "$field.v" } },
                "count": { "$sum": 1 },
                "place": { "$max": "$place" },
            } },
            doc! { "$sort": { "place": 1, "_id": 1 } },
            doc! { "$limit": MAX_COLUMNS as i64 + 1 },
        ];
        let survey = collection.aggregate(pipeline).collation(by_bytes()).with_type::<Field>();
        let fields: Vec<_> = survey.await.map_err(explain)?.try_collect().await.map_err(explain)?;
        if fields.len() > MAX_COLUMNS {
            return Err(Errno::TooBig.because(format_args!(
                "the collection has over {MAX_COLUMNS} fields, so it has only its rows.jsonl"
            )));
        }
        let documents = fields.iter().map(|field| field.count).max().unwrap_or(0);
        let column = |Field { name, mut types, count }| {
            let nullable = count < documents || types.iter().any(|it| it == "null");
            types.retain(|it| it != "null");
            types.sort();
            Column { name, r#type: types.join("|"), nullable, default: None, comment: None }
        };
        Ok(fields.into_iter().map(column).collect())
    }
}

/// A collection's own collation may ignore case.
fn by_bytes() -> Collation {
    Collation::builder().locale("simple").build()
}

#[async_trait]
impl Database for MongoDb {
    async fn schemas(&self) -> Result<Vec<String>> {
        if let Some(only) = &self.url.default_database {
            // This is the check that it lets us in.
            self.tables(only).await?;
            return Ok(vec![only.clone()]);
        }
        let listing =
            self.client("catalog").await?.list_database_names().authorized_databases(true);
        let mut names = listing.await.map_err(explain)?;
        names.retain(|name| self.shows(name));
        Ok(names)
    }

    async fn tables(&self, schema: &str) -> Result<Vec<String>> {
        if !self.shows(schema) {
            return Ok(Vec::new());
        }
        let database = self.client("catalog").await?.database(schema);
        let listing = database.list_collection_names().authorized_collections(true);
        let mut names = listing.await.map_err(explain)?;
        names.retain(|name| !name.starts_with("system."));
        Ok(names)
    }

    async fn has(&self, table: &Table) -> Result<bool> {
        Ok(self.tables(&table.schema).await?.contains(&table.name))
    }

    async fn describe(&self, table: Table) -> Result<Option<Description>> {
        if !self.has(&table).await? {
            return Ok(None);
        }
        let columns = self.columns(&table).await?;
        let kind = "collection".to_owned();
        Ok(Some(Description { table, kind, comment: None, columns, constraints: Vec::new() }))
    }

    fn rows(self: Arc<Self>, table: Table, rows: Rows) -> ByteStream {
        Box::pin(try_stream! {
            let busy = |_| Errno::Again.because("MongoDB: all readers have stayed in use");
            let _turn = timeout(TURN_TIMEOUT, self.readers.acquire()).await.map_err(busy)?;
            let collection = self.collection(&table, "rows").await?;
            let mut find = collection.find(doc! {});
            let mut header = None;
            let mut kept = None;
            match rows {
                Rows::All(Format::Json) => {}
                Rows::All(Format::Csv) => {
                    let columns = self.columns(&table).await?;
                    let names: Vec<_> = columns.into_iter().map(|column| column.name).collect();
                    yield csv_line(names.iter().map(Some)).into();
                    header = Some(names);
                }
                // To MongoDB a limit of 0 is none.
                Rows::Selected(selection) if selection.limit == Some(0) => return,
                Rows::Selected(selection) => {
                    find = collection.find(filter::filter(selection.conditions)?).collation(by_bytes());
                    if let Some(fields) = filter::projection(&selection.columns) {
                        find = find.projection(fields);
                    }
                    if let Some(limit) = selection.limit {
                        find = find.limit(limit.try_into().unwrap_or(i64::MAX));
                    }
                    kept = Some(selection.columns);
                }
            }
            let write = |document: Document, chunk: &mut Vec<u8>| match (&header, &kept) {
                (Some(names), _) => spelling::write_csv(document, names, chunk),
                (None, Some(names)) => {
                    let fields = document.into_iter().filter(|(name, _)| names.contains(name));
                    spelling::write_json(fields.collect(), chunk)
                }
                (None, None) => spelling::write_json(document, chunk),
            };
            let mut chunks = gathered(find.await.map_err(explain)?.map_err(explain), write);
            while let Some(chunk) = chunks.try_next().await? {
                yield chunk;
            }
        })
    }
}

//! `wget`.

use std::time::Duration;

use bstr::ByteSlice;
use mirage_runtime::{
    Args, Command, Context, Cost, CreateOptions, Error, Follow, Input, OpenMode, Output, Result,
    flags,
};
use reqwest::Method;
use url::Url;

use super::transfer::{Failure, Reply, Request, Trouble, duration, file_name, parse_url, save};

flags!(Opt {
    Document: "-O, --output-document=FILE" => "write every body to FILE",
    Prefix: "-P, --directory-prefix=DIR" => "save files in DIR",
    Urls: "-i, --input-file=FILE" => "also fetch the URLs in FILE",
    Quiet: "-q, --quiet" => "print nothing on standard error",
    No: "-n LETTER" => "-nv is --no-verbose, and -nc is --no-clobber",
    Terse: "--no-verbose" => "print one line for each file, as is the default",
    NoClobber: "--no-clobber" => "leave a file that exists, and do not fetch it",
    Headers: "-S, --server-response" => "print the headers of each answer on standard error",
    Spider: "--spider" => "only check that each URL exists",
    ErrorBody: "--content-on-error" => "save the body of an HTTP error too",
    Header: "--header=LINE" => "send a header",
    Agent: "-U, --user-agent=NAME" => "send this User-Agent",
    User: "--user, --http-user=USER" => "use basic authentication",
    Password: "--password, --http-password=PASSWORD" => "its password",
    Method: "--method=METHOD" => "use this method",
    Data: "--post-data, --body-data=DATA" => "send DATA",
    File: "--post-file, --body-file=FILE" => "send FILE",
    MaxRedirects: "--max-redirect=NUM" => "follow at most NUM redirects",
    Insecure: "--no-check-certificate" => "do not check certificates",
    Timeout: "-T, --timeout=SECONDS" => "give up on a connection or a read after this long",
    Tries: "-t, --tries=NUM" => "ask at most NUM times if there is no answer",
    Version: "-V, --version" => "print the version that it stands in for",
});

pub(super) static WGET: Command = Command {
    cost: Cost::Network,
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "It reaches only the workspace's allowed hosts, and exits with 4 for any other. A private address must be listed itself.",
        "It speaks only HTTP and HTTPS, uses no proxy, and neither resumes nor recurses.",
        "It prints one line for each file, and sends a password without waiting to be asked.",
    ],
    ..Command::new("wget", "Download files from an allowed host.", "[OPTION]... URL...", run)
};

/// The version of GNU Wget whose behaviour this follows.
const VERSION: &str = "1.21.3";

fn exit_status(trouble: Trouble) -> u8 {
    match trouble {
        Trouble::BadUrl | Trouble::Protocol => 1,
        Trouble::Save => 3,
        Trouble::NotAllowed
        | Trouble::Lookup
        | Trouble::Connect
        | Trouble::Timeout
        | Trouble::Receive
        | Trouble::Partial => 4,
        Trouble::Certificate => 5,
        Trouble::Status(401) => 6,
        Trouble::Status(_) | Trouble::Redirects => 8,
    }
}

/// `--tries` and `--max-redirect`, which have the same default.
fn count(args: &Args<Opt>, flag: Opt) -> Result<u32> {
    let text = args.value(flag).unwrap_or(b"20").to_str_lossy();
    text.parse().map_err(|_| Error::fatal(format!("Invalid number ‘{text}’")))
}

fn read_file(ctx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    ctx.input(name)
        .and_then(|mut input| input.read_all())
        .map_err(|error| error.about(name.as_bstr()))
}

fn request(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Request> {
    let time = duration(args.value(Opt::Timeout))?;
    let body = match args.value(Opt::File) {
        Some(name) => Some(read_file(ctx, name)?),
        None => args.value(Opt::Data).map(Vec::from),
    };
    let mut request = Request {
        method: if args.has(Opt::Spider) { Method::HEAD } else { Method::GET },
        body: body.map(Into::into),
        redirects: Some(count(args, Opt::MaxRedirects)?),
        insecure: args.has(Opt::Insecure),
        connect_time: time,
        idle_time: time,
        ..Request::new(&format!("Wget/{VERSION}"))?
    };
    if request.body.is_some() {
        request.method = Method::POST;
        request.set_header("content-type", b"application/x-www-form-urlencoded")?;
    }
    for (flag, value) in args.flags() {
        let value = value.unwrap_or_default();
        match flag {
            Opt::Method => request.set_method(&value.to_ascii_uppercase())?,
            Opt::Agent => request.set_header("user-agent", value)?,
            Opt::User => request
                .set_user(&[value, args.value(Opt::Password).unwrap_or_default()].join(&b':'))?,
            Opt::No if !matches!(value, b"v" | b"c") => {
                return Err(Error::fatal(format!("invalid option -- 'n{}'", value.as_bstr())));
            }
            _ => {}
        }
    }
    request.set_headers(args.values(Opt::Header))?;
    Ok(request)
}

struct Wget<'a, 'c> {
    ctx: &'a mut Context<'c>,
    args: &'a Args<Opt>,
    request: Request,
    /// The file of `-O`.
    document: Option<Output>,
}

impl Wget<'_, '_> {
    fn say(&mut self, message: impl std::fmt::Display) -> Result<()> {
        if self.args.has(Opt::Quiet) { Ok(()) } else { self.ctx.warn(message) }
    }

    fn fetch(&self, url: &Url) -> Result<Reply, Failure> {
        let info = self.ctx.files.system().info();
        let tries = count(self.args, Opt::Tries)?;
        let mut attempt = 1;
        loop {
            match self.request.clone().send(url.clone(), info, self.ctx.budget) {
                Err(Failure::Transfer(Trouble::Timeout | Trouble::Receive, _))
                    if attempt != tries => {}
                settled => return settled,
            }
            self.ctx.budget.sleep(Duration::from_secs(attempt.min(10).into()))?;
            attempt += 1;
        }
    }

    /// A name for the body that no file has. `None` if the usual one is taken and must be left.
    fn free_name(&self, url: &Url) -> Result<Option<String>> {
        let mut usual = file_name(url).unwrap_or("index.html").replace("%20", " ");
        if let Some(query) = url.query() {
            usual = format!("{usual}?{}", query.replace('/', "%2F"));
        }
        if let Some(directory) = self.args.value(Opt::Prefix) {
            usual = format!("{}/{usual}", directory.as_bstr());
        }
        let keeps_existing =
            self.args.has(Opt::NoClobber) || self.args.values(Opt::No).any(|letter| letter == b"c");
        let mut name = usual.clone();
        let mut number = 0;
        while self.ctx.files.find(name.as_bytes(), Follow::No)?.is_some() {
            if keeps_existing {
                return Ok(None);
            }
            number += 1;
            name = format!("{usual}.{number}");
        }
        Ok(Some(name))
    }

    /// Adds a body to the file of `-O`, or else makes the file `name` of it. Gives its length.
    fn store(&mut self, name: &str, body: Input) -> Result<u64, Failure> {
        if let Some(document) = &mut self.document {
            return save(body, document);
        }
        let files = self.ctx.files;
        if let Some(directory) = self.args.value(Opt::Prefix) {
            files.mkdir(directory, None, true).map_err(cannot_save)?;
        }
        let mut file =
            files.create(name.as_bytes(), CreateOptions::default()).map_err(cannot_save)?;
        let length = save(body, &mut file)?;
        file.close().map_err(cannot_save)?;
        Ok(length)
    }

    fn download(&mut self, url: &[u8]) -> Result<(), Failure> {
        let args = self.args;
        let url = parse_url(url)?;
        let name = match args.value(Opt::Document) {
            Some(name) => Some(name.to_str_lossy().into_owned()),
            None => self.free_name(&url).map_err(cannot_save)?,
        };
        let Some(name) = name else {
            return Ok(self.say(format_args!("{url}: already there; not retrieving"))?);
        };
        let Reply { earlier, head, body } = self.fetch(&url)?;
        if args.has(Opt::Headers) {
            for answer in earlier.iter().chain([&head]) {
                for line in answer.lines() {
                    self.ctx.stderr.write([b"  ", &line[..], b"\n"].concat())?;
                }
            }
        }
        let status = head.status.as_u16();
        let is_error = status >= 400;
        if !args.has(Opt::Spider) && (!is_error || args.has(Opt::ErrorBody)) {
            let length = self.store(&name, body)?;
            self.say(format_args!("‘{name}’ saved [{length}]"))?;
        }
        if is_error {
            return Err(Trouble::Status(status).because(format!("ERROR {}", head.status)));
        }
        Ok(())
    }
}

fn cannot_save(error: Error) -> Failure {
    Trouble::Save.with(error)
}

fn open_document(ctx: &Context<'_>, args: &Args<Opt>) -> Result<Option<Output>> {
    let writer = match args.value(Opt::Document) {
        None => return Ok(None),
        Some(b"-") => ctx.files.descriptors.writer(1),
        Some(name) => {
            ctx.files.open(name, OpenMode::Truncate).map_err(|error| error.about(name.as_bstr()))?
        }
    };
    Ok(Some(writer.into()))
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    if args.has(Opt::Version) {
        writeln!(ctx.stdout, "GNU Wget {VERSION} (Mirage {})", env!("CARGO_PKG_VERSION"))?;
        return Ok(0);
    }
    let listed = match args.value(Opt::Urls) {
        Some(name) => read_file(ctx, name)?,
        None => Vec::new(),
    };
    let mut urls = args.operands();
    urls.extend(listed.fields());
    if urls.is_empty() {
        ctx.warn("missing URL")?;
        return Ok(1);
    }
    let request = request(ctx, &args)?;
    let document = open_document(ctx, &args)?;
    let mut wget = Wget { ctx, args: &args, request, document };
    let mut statuses = Vec::new();
    for url in urls {
        match wget.download(url) {
            Ok(()) => {}
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Transfer(trouble, message)) => {
                wget.say(format_args!("{}: {message}", url.as_bstr()))?;
                statuses.push(exit_status(trouble));
            }
        }
    }
    if let Some(document) = wget.document {
        document.close()?;
    }
    // Of several failures, the one with the lowest status counts.
    Ok(statuses.into_iter().min().unwrap_or(0))
}

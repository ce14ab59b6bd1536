//! `wget`.

use bstr::ByteSlice;
use mirage_runtime::{
    Args, Command, Context, Cost, CreateOptions, Error, Follow, OpenMode, Output, Result, flags,
};
use reqwest::Method;
use url::Url;

use super::transfer::{Failure, Reply, Request, Trouble, file_name, parse_url, save};
use crate::environment::interval;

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
    ..Command::new("wget", "Download files from an allowed host.", "[OPTION]... URL...", wget)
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

fn read_file(cx: &Context<'_>, name: &[u8]) -> Result<Vec<u8>> {
    cx.input(name)
        .and_then(|mut input| input.read_all())
        .map_err(|error| error.about(name.as_bstr()))
}

fn request(cx: &Context<'_>, args: &Args<Opt>) -> Result<Request> {
    let time = args.value(Opt::Timeout).map(interval).transpose()?.filter(|time| !time.is_zero());
    let file = args.value(Opt::File).map(|name| read_file(cx, name)).transpose()?;
    let mut request = Request {
        method: if args.has(Opt::Spider) { Method::HEAD } else { Method::GET },
        body: file.or(args.value(Opt::Data).map(Vec::from)).map(Into::into),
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
    for (flag, value) in args.flags().map(|(flag, value)| (flag, value.unwrap_or_default())) {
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
    cx: &'a mut Context<'c>,
    args: &'a Args<Opt>,
    request: Request,
    /// The file of `-O`.
    document: Option<Output>,
}

impl Wget<'_, '_> {
    fn say(&mut self, message: impl std::fmt::Display) -> Result<()> {
        if self.args.has(Opt::Quiet) { Ok(()) } else { self.cx.warn(message) }
    }

    fn fetch(&self, url: &Url) -> Result<Reply, Failure> {
        let info = self.cx.files.system().info();
        let tries = count(self.args, Opt::Tries)?;
        let mut attempt = 1;
        loop {
            match self.request.clone().send(url.clone(), info, self.cx.budget) {
                Err(Failure::Transfer(Trouble::Timeout | Trouble::Receive, _))
                    if attempt != tries => {}
                settled => return settled,
            }
            self.cx.budget.sleep(std::time::Duration::from_secs(attempt.min(10).into()))?;
            attempt += 1;
        }
    }

    /// A name for the body that no file has. `None` if the usual one is taken and must be left.
    fn free_name(&self, url: &Url) -> Result<Option<String>> {
        let directory =
            self.args.value(Opt::Prefix).map(|it| format!("{}/", it.as_bstr())).unwrap_or_default();
        let query =
            url.query().map(|query| format!("?{}", query.replace('/', "%2F"))).unwrap_or_default();
        let usual = format!(
            "{directory}{}{query}",
            file_name(url).unwrap_or("index.html").replace("%20", " ")
        );
        let mut name = usual.clone();
        let mut number = 0;
        while self.cx.files.find(name.as_bytes(), Follow::No)?.is_some() {
            if self.args.has(Opt::NoClobber)
                || self.args.values(Opt::No).any(|letter| letter == b"c")
            {
                return Ok(None);
            }
            number += 1;
            name = format!("{usual}.{number}");
        }
        Ok(Some(name))
    }

    fn download(&mut self, url: &[u8]) -> Result<(), Failure> {
        let args = self.args;
        let url = parse_url(url)?;
        let unsaved = |error| Trouble::Save.with(error);
        let name = match args.value(Opt::Document) {
            Some(name) => Some(name.to_str_lossy().into_owned()),
            None => self.free_name(&url).map_err(unsaved)?,
        };
        let Some(name) = name else {
            return Ok(self.say(format_args!("{url}: already there; not retrieving"))?);
        };
        let Reply { earlier, head, body } = self.fetch(&url)?;
        for line in earlier
            .iter()
            .chain([&head])
            .filter(|_| args.has(Opt::Headers))
            .flat_map(|head| head.lines())
        {
            self.cx.stderr.write([b"  ", &line[..], b"\n"].concat())?;
        }
        let failed = head.status.as_u16() >= 400;
        if !args.has(Opt::Spider) && (!failed || args.has(Opt::ErrorBody)) {
            let length = match &mut self.document {
                Some(document) => save(body, document)?,
                None => {
                    let files = self.cx.files;
                    args.value(Opt::Prefix)
                        .map(|it| files.mkdir(it, None, true))
                        .transpose()
                        .map_err(unsaved)?;
                    let mut file =
                        files.create(name.as_bytes(), CreateOptions::default()).map_err(unsaved)?;
                    let length = save(body, &mut file)?;
                    file.close().map_err(unsaved).map(|()| length)?
                }
            };
            self.say(format_args!("‘{name}’ saved [{length}]"))?;
        }
        if failed {
            Err(Trouble::Status(head.status.as_u16()).because(format!("ERROR {}", head.status)))
        } else {
            Ok(())
        }
    }
}

fn wget(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if args.has(Opt::Version) {
        writeln!(cx.stdout, "GNU Wget {VERSION} (Mirage {})", env!("CARGO_PKG_VERSION"))?;
        return Ok(0);
    }
    let listed =
        args.value(Opt::Urls).map(|name| read_file(cx, name)).transpose()?.unwrap_or_default();
    let urls: Vec<_> = args.operands().into_iter().chain(listed.fields()).collect();
    if urls.is_empty() {
        return cx.warn("missing URL").map(|()| 1);
    }
    let request = request(cx, &args)?;
    let document = args.value(Opt::Document).map(|name| match name {
        b"-" => Ok(cx.files.descriptors.writer(1)),
        _ => cx.files.open(name, OpenMode::Truncate).map_err(|error| error.about(name.as_bstr())),
    });
    let mut wget =
        Wget { document: document.transpose()?.map(Output::from), cx, args: &args, request };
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
    wget.document.map(Output::close).transpose()?;
    Ok(statuses.into_iter().min().unwrap_or(0))
}

//! `curl`.

use std::io::Read;
use std::time::{Duration, Instant};

use bstr::{ByteSlice, ByteVec};
use mirage_runtime::{
    Arg, Args, CHUNK, Command, Context, Cost, CreateOptions, Error, Input, Kind, Reader, Result,
    Stat, flags,
};
use reqwest::Method;

use super::form::{encoded, multipart, read_file, text_or_file};
use super::transfer::{Failure, Head, Reply, Request, Trouble, file_name, parse_url, save};
use crate::environment::interval;

flags!(Opt {
    Url: "--url URL" => "a URL to fetch",
    Output: "-o, --output FILE" => "write the next URL's body to FILE",
    RemoteName: "-O, --remote-name" => "write the next URL's body to a file named after it",
    OutputDir: "--output-dir DIR" => "put those files in DIR",
    CreateDirs: "--create-dirs" => "make the directories that they need",
    Silent: "-s, --silent" => "print no errors",
    ShowError: "-S, --show-error" => "print errors in spite of -s",
    Verbose: "-v, --verbose" => "print the headers of each answer on standard error",
    Fail: "-f, --fail" => "on an HTTP error, write no body and exit with 22",
    FailWithBody: "--fail-with-body" => "on an HTTP error, exit with 22",
    Location: "-L, --location" => "follow redirects",
    MaxRedirects: "--max-redirs NUM" => "follow at most NUM",
    Head: "-I, --head" => "fetch and print only the headers",
    Include: "-i, --include" => "print the headers before the body",
    DumpHeader: "-D, --dump-header FILE" => "write the headers to FILE",
    WriteOut: "-w, --write-out FORMAT" => "print facts such as %{http_code} afterwards",
    Method: "-X, --request METHOD" => "use this method",
    Header: "-H, --header LINE" => "send a header, or those in @FILE",
    Agent: "-A, --user-agent NAME" => "send this User-Agent",
    Referer: "-e, --referer URL" => "send this Referer",
    Cookie: "-b, --cookie NAME=VALUE" => "send cookies",
    User: "-u, --user USER:PASSWORD" => "use basic authentication",
    Range: "-r, --range RANGE" => "ask for these bytes",
    Data: "-d, --data, --data-ascii DATA" => "post DATA, or @FILE without its newlines",
    Binary: "--data-binary DATA" => "post DATA, or @FILE as it is",
    Raw: "--data-raw DATA" => "post DATA, even if it starts with @",
    Encode: "--data-urlencode DATA" => "post DATA, encoded for a form",
    Json: "--json DATA" => "post DATA or @FILE as JSON",
    Form: "-F, --form NAME=CONTENT" => "post a multipart form",
    Get: "-G, --get" => "put the data in the query",
    Upload: "-T, --upload-file FILE" => "put FILE",
    Compressed: "--compressed" => "ask for gzip, and unpack it",
    Insecure: "-k, --insecure" => "do not check certificates",
    Protocols: "--proto PROTOCOLS" => "with =https, allow only HTTPS",
    MaxTime: "-m, --max-time SECONDS" => "give up on a transfer after this long",
    ConnectTime: "--connect-timeout SECONDS" => "give up on a connection after this long",
    Retry: "--retry NUM" => "try again after a timeout or a passing HTTP error",
    RetryDelay: "--retry-delay SECONDS" => "wait this long before each retry",
    Version: "-V, --version" => "print the version that it stands in for, and what it supports",
    Default: "-g, -N, -#, --globoff, --no-buffer, --progress-bar, --no-progress-meter, --tlsv1.2" => "no effect",
});

pub(super) static CURL: Command = Command {
    cost: Cost::Network,
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "It reaches only the workspace's allowed hosts, and exits with 7 for any other. A private address must be listed itself.",
        "It speaks only HTTP and HTTPS, and uses no proxy, cookie file, URL pattern or progress meter.",
        "What it sends is held in memory, and always has an `Accept` header.",
        "The names of headers that it prints do not keep their case.",
    ],
    ..Command::new("curl", "Transfer data from or to an allowed host.", "[OPTION]... URL...", curl)
};

/// The version of curl whose behaviour this follows.
const VERSION: &str = "7.88.1";

fn exit_status(trouble: Trouble) -> u8 {
    match trouble {
        Trouble::Protocol => 1,
        Trouble::BadUrl => 3,
        Trouble::Lookup => 6,
        Trouble::NotAllowed | Trouble::Connect => 7,
        Trouble::Partial => 18,
        Trouble::Status(_) => 22,
        Trouble::Save => 23,
        Trouble::Timeout => 28,
        Trouble::Redirects => 47,
        Trouble::Receive => 56,
        Trouble::Certificate => 60,
    }
}

fn number(args: &Args<Opt>, flag: Opt, default: u32) -> Result<u32> {
    let Some(text) = args.value(flag) else { return Ok(default) };
    text.to_str_lossy().parse().map_err(|_| {
        Error::fatal(format!("'{}': expected a proper numerical parameter", text.as_bstr()))
    })
}

/// A time of 0 is as good as none.
fn time(args: &Args<Opt>, flag: Opt) -> Result<Option<Duration>> {
    Ok(args.value(flag).map(interval).transpose()?.filter(|time| !time.is_zero()))
}

/// All the pieces of `-d` and its like, joined.
fn data(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<Option<Vec<u8>>> {
    let mut pieces = Vec::new();
    for (flag, text) in args.flags().filter_map(|(flag, value)| Some((flag, value?))) {
        pieces.push(match flag {
            Opt::Data if text.starts_with(b"@") => {
                text_or_file(cx, text)?.replace("\r", "").replace("\n", "")
            }
            Opt::Data | Opt::Raw => text.to_vec(),
            Opt::Binary | Opt::Json => text_or_file(cx, text)?,
            Opt::Encode => encoded(cx, text)?,
            _ => continue,
        });
    }
    Ok((!pieces.is_empty()).then(|| bstr::join(if args.has(Opt::Json) { "" } else { "&" }, pieces)))
}

fn set_body(
    cx: &mut Context<'_>,
    args: &Args<Opt>,
    data: Option<Vec<u8>>,
    request: &mut Request,
) -> Result<()> {
    let fields: Vec<_> = args.values(Opt::Form).collect();
    let (method, (kind, body)) = match (data, args.value(Opt::Upload), &fields[..]) {
        (None, None, []) => return Ok(()),
        (Some(data), None, []) if args.has(Opt::Json) => {
            (Method::POST, ("application/json".into(), data))
        }
        (Some(data), None, []) => {
            (Method::POST, ("application/x-www-form-urlencoded".into(), data))
        }
        (None, Some(name), []) => (Method::PUT, (String::new(), read_file(cx, name)?)),
        (None, None, _) => (Method::POST, multipart(cx, &fields)?),
        _ => return Err(Error::fatal("You can only select one HTTP request method")),
    };
    request.method = method;
    request.body = Some(body.into());
    request.set_header("content-type", kind.as_bytes())
}

fn request(cx: &mut Context<'_>, args: &Args<Opt>, data: Option<Vec<u8>>) -> Result<Request> {
    let mut request = Request {
        method: if args.has(Opt::Head) { Method::HEAD } else { Method::GET },
        redirects: Some(number(args, Opt::MaxRedirects, 50)?).filter(|_| args.has(Opt::Location)),
        keep_method: args.has(Opt::Method),
        https_only: args.has(Opt::Protocols),
        insecure: args.has(Opt::Insecure),
        total_time: time(args, Opt::MaxTime)?,
        connect_time: time(args, Opt::ConnectTime)?,
        ..Request::new(&format!("curl/{VERSION}"))?
    };
    set_body(cx, args, data, &mut request)?;
    let mut lines = Vec::new();
    for (flag, value) in args.flags().map(|(flag, value)| (flag, value.unwrap_or_default())) {
        match flag {
            Opt::Method => request.set_method(value)?,
            Opt::Agent => request.set_header("user-agent", value)?,
            Opt::Referer => request.set_header("referer", value)?,
            Opt::Range => request.set_header("range", &[b"bytes=", value].concat())?,
            Opt::Json => request.set_header("accept", b"application/json")?,
            Opt::Compressed => request.set_header("accept-encoding", b"gzip")?,
            Opt::User => request.set_user(value)?,
            Opt::Cookie if value.contains(&b'=') => {
                request.set_header("cookie", &bstr::join("; ", args.values(flag)))?
            }
            Opt::Cookie => return Err(Error::fatal("option -b: cookie files are not supported")),
            Opt::Protocols if value != b"=https" => {
                return Err(Error::fatal("option --proto: only =https is supported"));
            }
            Opt::Header => lines.push(text_or_file(cx, value)?),
            _ => {}
        }
    }
    request
        .set_headers(lines.iter().flat_map(|text| text.lines()).filter(|line| !line.is_empty()))?;
    Ok(request)
}

fn unpacked(body: Input) -> Input {
    let mut decoder = flate2::bufread::MultiGzDecoder::new(body);
    let source = move || {
        let mut chunk = vec![0; CHUNK];
        let length = decoder.read(&mut chunk)?;
        chunk.truncate(length);
        Ok((length > 0).then(|| chunk.into()))
    };
    Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into()
}

/// What `--write-out` can tell of a transfer.
#[derive(Default)]
struct Facts {
    head: Option<Head>,
    redirects: usize,
    size: u64,
    time: Duration,
    status: u8,
    error: String,
}

impl Facts {
    fn get(&self, name: &[u8]) -> Option<String> {
        let head = self.head.as_ref();
        Some(match name {
            b"http_code" | b"response_code" => {
                head.map_or("000", |head| head.status.as_str()).into()
            }
            b"url_effective" => head.map(|head| head.url.to_string()).unwrap_or_default(),
            b"redirect_url" => head.and_then(Head::location).map(String::from).unwrap_or_default(),
            b"content_type" => head
                .and_then(|it| it.header("content-type"))
                .unwrap_or_default()
                .to_str_lossy()
                .into(),
            b"num_redirects" => self.redirects.to_string(),
            b"size_download" => self.size.to_string(),
            b"time_total" => format!("{:.6}", self.time.as_secs_f64()),
            b"exitcode" => self.status.to_string(),
            b"errormsg" => self.error.clone(),
            _ => return None,
        })
    }

    fn write(&self, cx: &mut Context<'_>, mut format: &[u8]) -> Result<()> {
        loop {
            let (text, rest): (&[u8], _) = match format {
                [] => return Ok(()),
                [b'%', b'{', rest @ ..] if let Some((name, rest)) = rest.split_once_str("}") => {
                    match self.get(name) {
                        Some(fact) => cx.stdout.put(fact.as_bytes())?,
                        None => cx.warn(format_args!(
                            "unknown --write-out variable: '{}'",
                            name.as_bstr()
                        ))?,
                    }
                    (b"", rest)
                }
                [b'%', b'%', rest @ ..] => (b"%", rest),
                [b'\\', b'n', rest @ ..] => (b"\n", rest),
                [b'\\', b'r', rest @ ..] => (b"\r", rest),
                [b'\\', b't', rest @ ..] => (b"\t", rest),
                _ => format.split_at(1),
            };
            cx.stdout.put(text)?;
            format = rest;
        }
    }
}

struct Curl<'a, 'c> {
    cx: &'a mut Context<'c>,
    args: &'a Args<Opt>,
    request: Request,
    /// The data of `-G`.
    query: Option<Vec<u8>>,
}

impl Curl<'_, '_> {
    fn fetch(&self, url: &url::Url) -> Result<Reply, Failure> {
        let info = self.cx.files.system().info();
        let send = || self.request.clone().send(url.clone(), info, self.cx.budget);
        for attempt in 0..number(self.args, Opt::Retry, 0)? {
            match send() {
                Ok(reply) if matches!(reply.head.status.as_u16(), 408 | 429 | 500 | 502..=504) => {}
                Err(Failure::Transfer(Trouble::Timeout | Trouble::Lookup, _)) => {}
                settled => return settled,
            }
            let doubling = Duration::from_secs(1 << attempt.min(9));
            self.cx.budget.sleep(time(self.args, Opt::RetryDelay)?.unwrap_or(doubling))?;
        }
        send()
    }

    /// Lets `write` fill a file, or standard output for `-`.
    fn write_to<T>(
        &mut self,
        name: &[u8],
        write: impl FnOnce(&mut mirage_runtime::Output) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if name == b"-" {
            return write(&mut self.cx.stdout);
        }
        let refusal = |error: Error| match error {
            Error::File(cause) => Trouble::Save.because(cause.about(name.as_bstr()).to_string()),
            other => other.into(),
        };
        if let Some((parent @ [_, ..], _)) =
            name.rsplit_once_str("/").filter(|_| self.args.has(Opt::CreateDirs))
        {
            self.cx.files.mkdir(parent, None, true).map_err(refusal)?;
        }
        let mut file = self.cx.files.create(name, CreateOptions::default()).map_err(refusal)?;
        let written = write(&mut file)?;
        file.close().map_err(refusal).map(|()| written)
    }

    fn transfer(
        &mut self,
        url: &[u8],
        target: Option<(Opt, Option<&[u8]>)>,
        facts: &mut Facts,
    ) -> Result<(), Failure> {
        let args = self.args;
        let mut url = parse_url(url)?;
        if let Some(query) = &self.query {
            let query =
                bstr::join("&", url.query().map(str::as_bytes).into_iter().chain([&query[..]]));
            url.set_query(Some(&query.to_str_lossy()));
        }
        if let Some(name) =
            args.value(Opt::Upload).filter(|&name| name != b"-" && file_name(&url).is_none())
        {
            url.set_path(&format!(
                "{}{}",
                url.path(),
                name.rsplit_str("/").next().unwrap_or(name).as_bstr()
            ));
        }
        let name = match target {
            None => b"-",
            Some((_, Some(name))) => name,
            Some((_, None)) => file_name(&url)
                .ok_or_else(|| Trouble::Save.because("Remote file name has no length"))?
                .as_bytes(),
        };
        let path = bstr::join(
            "/",
            args.value(Opt::OutputDir).filter(|_| name != b"-").into_iter().chain([name]),
        );

        let Reply { earlier, head, mut body } = self.fetch(&url)?;
        let mut headers = Vec::new();
        for line in earlier
            .iter()
            .chain([&head])
            .flat_map(|head| head.lines().into_iter().chain([Vec::new()]))
        {
            headers.push_str([&line[..], b"\r\n"].concat());
            if args.has(Opt::Verbose) {
                self.cx.stderr.write([b"< ", &line[..], b"\r\n"].concat())?;
            }
        }
        if args.has(Opt::Compressed)
            && !args.has(Opt::Head)
            && head.header("content-encoding") == Some(b"gzip")
        {
            body = unpacked(body);
        }
        let status = head.status.as_u16();
        facts.head = Some(head);
        facts.redirects = earlier.len();
        if let Some(name) = args.value(Opt::DumpHeader) {
            self.write_to(name, |file| Ok(file.put(&headers)?))?;
        }
        let failing = args.last_of(&[Opt::Fail, Opt::FailWithBody]).filter(|_| status >= 400);
        if failing != Some(Opt::Fail) {
            facts.size = self.write_to(&path, |file| {
                file.put(if args.has(Opt::Include) || args.has(Opt::Head) {
                    &headers
                } else {
                    b""
                })?;
                save(body, file)
            })?;
        }
        failing.map_or(Ok(()), |_| {
            Err(Trouble::Status(status)
                .because(format!("The requested URL returned error: {status}")))
        })
    }
}

fn curl(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    if args.has(Opt::Version) {
        writeln!(cx.stdout, "curl {VERSION} (Mirage {})", env!("CARGO_PKG_VERSION"))?;
        writeln!(cx.stdout, "Protocols: http https")?;
        writeln!(cx.stdout, "Features: HTTP2 IDN IPv6 Largefile libz SSL")?;
        return Ok(0);
    }
    let urls = args.all.iter().filter_map(|arg| match arg {
        Arg::Operand(url) | Arg::Flag(Opt::Url, Some(url)) => Some(url),
        Arg::Flag(..) => None,
    });
    let mut targets =
        args.flags().filter(|(flag, _)| matches!(flag, Opt::Output | Opt::RemoteName));
    let mut data = data(cx, &args)?;
    let query = data.take_if(|_| args.has(Opt::Get));
    let format = text_or_file(cx, args.value(Opt::WriteOut).unwrap_or_default())?;
    let mut curl = Curl { request: request(cx, &args, data)?, cx, args: &args, query };
    let mut status = None;
    for url in urls {
        let mut facts = Facts::default();
        let start = Instant::now();
        match curl.transfer(url, targets.next(), &mut facts) {
            Ok(()) => {}
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Transfer(trouble, message)) => {
                facts.status = exit_status(trouble);
                facts.error = message;
                if !args.has(Opt::Silent) || args.has(Opt::ShowError) {
                    curl.cx.warn(format_args!("({}) {}", facts.status, facts.error))?;
                }
            }
        }
        facts.time = start.elapsed();
        facts.write(curl.cx, &format)?;
        status = Some(facts.status);
    }
    status.ok_or_else(|| Error::fatal("no URL specified"))
}

//! `curl`.

use std::io::Read;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use mirage_runtime::{
    Arg, Args, CHUNK, Command, Context, Cost, CreateOptions, Error, Input, Kind, Output, Reader,
    Result, Stat, flags,
};
use url::Url;

use super::curl_request::{VERSION, data, number, request};
use super::form::text_or_file;
use super::transfer::{
    Failure, Head, Reply, Request, Trouble, duration, file_name, parse_url, save,
};
use super::write_out::Facts;

flags!(pub(super) Opt {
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
    ..Command::new("curl", "Transfer data from or to an allowed host.", "[OPTION]... URL...", run)
};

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

/// The wait between retries doubles at most so many times.
const MAX_DOUBLINGS: u32 = 9;

fn gunzipped(body: Input) -> Input {
    let mut decoder = flate2::bufread::MultiGzDecoder::new(body);
    let source = move || {
        let mut chunk = vec![0; CHUNK];
        let length = decoder.read(&mut chunk)?;
        if length == 0 {
            return Ok(None);
        }
        chunk.truncate(length);
        Ok(Some(chunk.into()))
    };
    Reader::new(Box::new(source), Stat::of(Kind::Pipe)).into()
}

/// Whether another try may have a better result.
fn is_transient(result: &Result<Reply, Failure>) -> bool {
    match result {
        Ok(reply) => matches!(reply.head.status.as_u16(), 408 | 429 | 500 | 502..=504),
        Err(failure) => matches!(failure, Failure::Transfer(Trouble::Timeout | Trouble::Lookup, _)),
    }
}

/// Where the body of one URL goes.
#[derive(Clone, Copy)]
enum Target<'a> {
    /// A file, or standard output for `-`.
    Named(&'a [u8]),
    /// A file that is named after the URL.
    RemoteName,
}

struct Curl<'a, 'c> {
    ctx: &'a mut Context<'c>,
    args: &'a Args<Opt>,
    request: Request,
    /// The data of `-G`.
    query: Option<Vec<u8>>,
}

fn print_version(out: &mut Output) -> Result<()> {
    writeln!(out, "curl {VERSION} (Mirage {})", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "Protocols: http https")?;
    writeln!(out, "Features: HTTP2 IDN IPv6 Largefile libz SSL")
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    if args.has(Opt::Version) {
        print_version(&mut ctx.stdout)?;
        return Ok(0);
    }
    let mut urls = Vec::new();
    let mut targets = Vec::new();
    for arg in &args.all {
        match arg {
            Arg::Operand(url) | Arg::Flag(Opt::Url, Some(url)) => urls.push(url),
            Arg::Flag(Opt::Output, Some(name)) => targets.push(Target::Named(name)),
            Arg::Flag(Opt::RemoteName, _) => targets.push(Target::RemoteName),
            Arg::Flag(..) => {}
        }
    }
    let data = data(ctx, &args)?;
    let (query, body) = if args.has(Opt::Get) { (data, None) } else { (None, data) };
    let write_out = text_or_file(ctx, args.value(Opt::WriteOut).unwrap_or_default())?;
    let request = request(ctx, &args, body)?;
    if urls.is_empty() {
        return Err(Error::fatal("no URL specified"));
    }
    let mut curl = Curl { ctx, args: &args, request, query };
    let mut status = 0;
    for (index, url) in urls.into_iter().enumerate() {
        let target = targets.get(index).copied().unwrap_or(Target::Named(b"-"));
        let facts = curl.transfer_and_report(url, target)?;
        facts.write(curl.ctx, &write_out)?;
        status = facts.status;
    }
    Ok(status)
}

impl Curl<'_, '_> {
    fn transfer_and_report(&mut self, url: &[u8], target: Target<'_>) -> Result<Facts> {
        let mut facts = Facts::default();
        let start = Instant::now();
        match self.transfer(url, target, &mut facts) {
            Ok(()) => {}
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Transfer(trouble, message)) => {
                facts.status = exit_status(trouble);
                facts.error = message;
                if !self.args.has(Opt::Silent) || self.args.has(Opt::ShowError) {
                    self.ctx.warn(format_args!("({}) {}", facts.status, facts.error))?;
                }
            }
        }
        facts.time = start.elapsed();
        Ok(facts)
    }

    fn transfer(
        &mut self,
        url: &[u8],
        target: Target<'_>,
        facts: &mut Facts,
    ) -> Result<(), Failure> {
        let args = self.args;
        let url = self.complete_url(url)?;
        let path = self.output_path(&url, target)?;
        let Reply { earlier, head, mut body } = self.fetch(&url)?;
        let mut headers = Vec::new();
        for answer in earlier.iter().chain([&head]) {
            self.add_headers(answer, &mut headers)?;
        }
        let is_gzipped = head.header("content-encoding") == Some(b"gzip");
        if is_gzipped && args.has(Opt::Compressed) && !args.has(Opt::Head) {
            body = gunzipped(body);
        }
        let status = head.status.as_u16();
        facts.head = Some(head);
        facts.redirects = earlier.len();
        if let Some(name) = args.value(Opt::DumpHeader) {
            self.write_to(name, |file| Ok(file.put(&headers)?))?;
        }
        let fail_flag =
            if status >= 400 { args.last_of(&[Opt::Fail, Opt::FailWithBody]) } else { None };
        if fail_flag != Some(Opt::Fail) {
            facts.size = self.write_to(&path, |file| {
                if args.has(Opt::Include) || args.has(Opt::Head) {
                    file.put(&headers)?;
                }
                save(body, file)
            })?;
        }
        if fail_flag.is_some() {
            return Err(Trouble::Status(status)
                .because(format!("The requested URL returned error: {status}")));
        }
        Ok(())
    }

    /// The URL with the data of `-G`, and with the name of the file of `-T` if it names only a directory.
    fn complete_url(&self, text: &[u8]) -> Result<Url, Failure> {
        let mut url = parse_url(text)?;
        if let Some(data) = &self.query {
            let query = match url.query() {
                Some(own) => format!("{own}&{}", data.as_bstr()),
                None => data.as_bstr().to_string(),
            };
            url.set_query(Some(&query));
        }
        if let Some(upload) = self.args.value(Opt::Upload)
            && upload != b"-"
            && file_name(&url).is_none()
        {
            let name = upload.rsplit_str("/").next().unwrap_or(upload);
            url.set_path(&format!("{}{}", url.path(), name.as_bstr()));
        }
        Ok(url)
    }

    fn output_path(&self, url: &Url, target: Target<'_>) -> Result<Vec<u8>, Failure> {
        let name = match (target, file_name(url)) {
            (Target::Named(name), _) => name,
            (Target::RemoteName, Some(name)) => name.as_bytes(),
            (Target::RemoteName, None) => {
                return Err(Trouble::Save.because("Remote file name has no length"));
            }
        };
        match self.args.value(Opt::OutputDir) {
            Some(directory) if name != b"-" => Ok([directory, b"/", name].concat()),
            _ => Ok(name.to_vec()),
        }
    }

    fn fetch(&self, url: &Url) -> Result<Reply, Failure> {
        let info = self.ctx.files.system().info();
        let send = || self.request.clone().send(url.clone(), info, self.ctx.budget);
        for attempt in 0..number(self.args, Opt::Retry, 0)? {
            let result = send();
            if !is_transient(&result) {
                return result;
            }
            // This closes the connection before the wait.
            drop(result);
            let doubling = Duration::from_secs(1 << attempt.min(MAX_DOUBLINGS));
            self.ctx
                .budget
                .sleep(duration(self.args.value(Opt::RetryDelay))?.unwrap_or(doubling))?;
        }
        send()
    }

    /// Adds the head of one answer to `headers` as it came, and shows it under `-v`.
    fn add_headers(&self, answer: &Head, headers: &mut Vec<u8>) -> Result<()> {
        let mut lines = answer.lines();
        lines.push(Vec::new());
        for mut line in lines {
            line.extend_from_slice(b"\r\n");
            if self.args.has(Opt::Verbose) {
                self.ctx.stderr.write([b"< ", &line[..]].concat())?;
            }
            headers.extend(line);
        }
        Ok(())
    }

    /// Lets `write` fill a file, or standard output for `-`.
    fn write_to<T>(
        &mut self,
        name: &[u8],
        write: impl FnOnce(&mut Output) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if name == b"-" {
            return write(&mut self.ctx.stdout);
        }
        let cannot_save = |error: Error| match error {
            Error::File(cause) => Trouble::Save.because(cause.about(name.as_bstr()).to_string()),
            other => other.into(),
        };
        if self.args.has(Opt::CreateDirs)
            && let Some((parent, _)) = name.rsplit_once_str("/")
            && !parent.is_empty()
        {
            self.ctx.files.mkdir(parent, None, true).map_err(cannot_save)?;
        }
        let mut file =
            self.ctx.files.create(name, CreateOptions::default()).map_err(cannot_save)?;
        let written = write(&mut file)?;
        file.close().map_err(cannot_save)?;
        Ok(written)
    }
}

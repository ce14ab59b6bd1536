//! `uname`, `arch`, `hostname` and `nproc`. Their answers are fixed: they tell nothing of the host,
//! and every replica gives the same.

use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Cost, Error, Result, flags};

use super::identity::{print_fact, refuse_extra};

pub(super) const HOST: &str = "mirage";
const ARCHITECTURE: &str = "x86_64";
pub(super) const PROCESSORS: u64 = 4;
pub(super) const FIXED: &[&str] = &["The answer is fixed, and does not describe the host."];

flags!(Part {
    All: "-a, --all" => "print every part that is known",
    Kernel: "-s, --kernel-name" => "the kernel's name",
    Node: "-n, --nodename" => "the host's name",
    Release: "-r, --kernel-release" => "the kernel's release",
    Version: "-v, --kernel-version" => "the kernel's version",
    Machine: "-m, --machine" => "the architecture",
    Processor: "-p, --processor" => "the processor's type",
    Platform: "-i, --hardware-platform" => "the platform",
    System: "-o, --operating-system" => "the operating system",
});

flags!(HostOpt {
    Short: "-s, --short" => "the name up to the first dot",
    Long: "-f, --fqdn, --long" => "the full name",
    Address: "-i, -I, --ip-address" => "the address",
});

flags!(CountOpt {
    All: "--all" => "take no notice of OMP_NUM_THREADS and OMP_THREAD_LIMIT",
    Ignore: "--ignore=N" => "leave out N, if possible",
});

pub(super) static UNAME: Command = Command {
    cost: Cost::Cheap,
    flags: Part::FLAGS,
    differences: FIXED,
    ..Command::new("uname", "Print the system's name.", "[OPTION]...", uname)
};

pub(super) static ARCH: Command = Command {
    cost: Cost::Cheap,
    differences: FIXED,
    ..Command::new("arch", "Print the architecture.", "", |cx| print_fact(cx, ARCHITECTURE))
};

pub(super) static HOSTNAME: Command = Command {
    cost: Cost::Cheap,
    flags: HostOpt::FLAGS,
    differences: FIXED,
    ..Command::new("hostname", "Print the host's name.", "[OPTION]", hostname)
};

pub(super) static NPROC: Command = Command {
    cost: Cost::Cheap,
    flags: CountOpt::FLAGS,
    differences: FIXED,
    ..Command::new("nproc", "Print how many jobs are worth running at once.", "[OPTION]...", nproc)
};

fn uname(cx: &mut Context<'_>) -> Result<u8> {
    const PARTS: [(Part, &str); 8] = [
        (Part::Kernel, "Linux"),
        (Part::Node, HOST),
        (Part::Release, "6.1.0-mirage"),
        (Part::Version, "#1 SMP"),
        (Part::Machine, ARCHITECTURE),
        (Part::Processor, "unknown"),
        (Part::Platform, "unknown"),
        (Part::System, "GNU/Linux"),
    ];
    let args = cx.parse::<Part>()?;
    refuse_extra(&args.operands())?;
    let mut texts = Vec::new();
    for (part, text) in PARTS {
        let is_wanted = if args.has(Part::All) {
            text != "unknown"
        } else {
            args.has(part) || (args.all.is_empty() && part == Part::Kernel)
        };
        if is_wanted {
            texts.push(text);
        }
    }
    writeln!(cx.stdout, "{}", texts.join(" "))?;
    Ok(0)
}

fn hostname(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<HostOpt>()?;
    if !args.operands().is_empty() {
        return Err(Error::fatal("the host name cannot be changed"));
    }
    writeln!(cx.stdout, "{}", if args.has(HostOpt::Address) { "127.0.0.1" } else { HOST })?;
    Ok(0)
}

fn parse_count(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

/// The first number in one of OpenMP's variables, unless it is 0.
fn openmp_setting(cx: &Context<'_>, name: &str) -> Option<u64> {
    let value = cx.shell.variable(name)?;
    let first = value.split(|&byte| byte == b',').next()?;
    parse_count(first).filter(|&count| count > 0)
}

fn nproc(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<CountOpt>()?;
    refuse_extra(&args.operands())?;
    let mut count = PROCESSORS;
    if !args.has(CountOpt::All) {
        count = openmp_setting(cx, "OMP_NUM_THREADS").unwrap_or(count);
        if let Some(limit) = openmp_setting(cx, "OMP_THREAD_LIMIT") {
            count = count.min(limit);
        }
    }
    let ignored = args.value(CountOpt::Ignore).unwrap_or(b"0");
    let ignored = parse_count(ignored)
        .ok_or_else(|| Error::fatal(format!("invalid number: {}", quote_value(ignored))))?;
    writeln!(cx.stdout, "{}", count.saturating_sub(ignored).max(1))?;
    Ok(0)
}

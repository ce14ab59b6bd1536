//! `getconf`.

use bstr::ByteSlice;
use mirage_runtime::{Command, Context, Cost, Error, Follow, Limits, Result, flags, path};

use super::machine::PROCESSORS;

flags!(Opt { All: "-a" => "print every variable" });

pub(super) static GETCONF: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    failure: 2,
    differences: &[
        "It knows only the variables that `-a` lists.",
        "The values are those of 64-bit Linux, or else the script's limits. They do not describe the host.",
    ],
    ..Command::new(
        "getconf",
        "Print a limit or a setting of the system.",
        "VARIABLE [PATH]\n-a [PATH]",
        run,
    )
};

const PAGE_SIZE: u64 = 4096;

/// The variables that are asked of a path.
const OF_PATHS: [(&str, u64); 4] = [
    ("FILESIZEBITS", 64),
    ("NAME_MAX", 255),
    ("PATH_MAX", path::MAX_PATH as u64),
    ("PIPE_BUF", 4096),
];

fn system_variables(limits: &Limits) -> Vec<(&'static str, String)> {
    let numbers: [(&str, i128); 28] = [
        ("ARG_MAX", 2 << 20),
        ("CHAR_BIT", 8),
        ("CHAR_MAX", i8::MAX.into()),
        ("CHAR_MIN", i8::MIN.into()),
        ("CHILD_MAX", limits.jobs.into()),
        ("CLK_TCK", 100),
        ("HOST_NAME_MAX", 64),
        ("INT_MAX", i32::MAX.into()),
        ("INT_MIN", i32::MIN.into()),
        ("LINE_MAX", 2048),
        ("LOGIN_NAME_MAX", 256),
        ("LONG_BIT", 64),
        ("NPROCESSORS_CONF", PROCESSORS.into()),
        ("NPROCESSORS_ONLN", PROCESSORS.into()),
        ("OPEN_MAX", limits.open_files.into()),
        ("PAGESIZE", PAGE_SIZE.into()),
        ("PAGE_SIZE", PAGE_SIZE.into()),
        ("SHRT_MAX", i16::MAX.into()),
        ("SHRT_MIN", i16::MIN.into()),
        ("UCHAR_MAX", u8::MAX.into()),
        ("UINT_MAX", u32::MAX.into()),
        ("ULONG_MAX", u64::MAX.into()),
        ("USHRT_MAX", u16::MAX.into()),
        ("WORD_BIT", 32),
        ("_NPROCESSORS_CONF", PROCESSORS.into()),
        ("_NPROCESSORS_ONLN", PROCESSORS.into()),
        ("_PHYS_PAGES", (limits.memory / PAGE_SIZE).into()),
        ("_POSIX_VERSION", 200_809),
    ];
    let mut variables = vec![("PATH", "/bin:/usr/bin".to_owned())];
    for (name, number) in numbers {
        variables.push((name, number.to_string()));
    }
    variables
}

fn check_exists(cx: &Context<'_>, name: &[u8]) -> Result<()> {
    match cx.files.stat(name, Follow::Yes) {
        Ok(_) => Ok(()),
        Err(error) => Err(error.about(format_args!("pathconf: {}", name.as_bstr()))),
    }
}

fn print_all(cx: &mut Context<'_>) -> Result<()> {
    for (name, value) in OF_PATHS {
        writeln!(cx.stdout, "{name:<35}{value}")?;
    }
    for (name, value) in system_variables(cx.budget.limits()) {
        writeln!(cx.stdout, "{name:<35}{value}")?;
    }
    Ok(())
}

fn value_of(cx: &Context<'_>, name: &[u8], file: Option<&[u8]>) -> Result<String> {
    let shown = name.as_bstr();
    if let Some((_, value)) = OF_PATHS.iter().find(|(known, _)| known.as_bytes() == name) {
        let file = file.ok_or_else(|| Error::fatal(format!("{shown} needs a path")))?;
        check_exists(cx, file)?;
        return Ok(value.to_string());
    }
    let mut variables = system_variables(cx.budget.limits()).into_iter();
    match variables.find(|(known, _)| known.as_bytes() == name) {
        None => Err(Error::fatal(format!("Unrecognized variable `{shown}'"))),
        Some(_) if file.is_some() => Err(Error::fatal(format!("{shown} takes no path"))),
        Some((_, value)) => Ok(value),
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    match (args.has(Opt::All), &args.operands()[..]) {
        (true, []) => print_all(cx)?,
        (true, [file]) => {
            check_exists(cx, file)?;
            print_all(cx)?;
        }
        (false, [name, file @ ..]) if file.len() <= 1 => {
            let value = value_of(cx, name, file.first().copied())?;
            writeln!(cx.stdout, "{value}")?;
        }
        _ => return Err(Error::fatal("expected VARIABLE [PATH], or -a [PATH]")),
    }
    Ok(0)
}

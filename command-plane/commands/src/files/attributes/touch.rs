//! `touch`.

use jiff::Timestamp;
use mirage_format::{parse_date, parse_stamp, quote_always, quote_value};
use mirage_runtime::{
    Args, Attributes, Command, Context, Cost, CreateOptions, Errno, Error, Files, Follow, Mutation,
    OpenMode, Result,
};

use crate::files::batch::Batch;
use crate::files::metadata::{self, Clock};
use crate::files::report::{Doing, for_each_operand};
use crate::text::values::choice;

mirage_runtime::flags!(Opt {
    Access: "-a" => "change only the access time",
    NoCreate: "-c, --no-create" => "make no files",
    Date: "-d, --date=STRING" => "use this date instead of now",
    Force: "-f" => "no effect, as in GNU's",
    NoDereference: "-h, --no-dereference" => "change a link, not what it points to",
    Modification: "-m" => "change only the time of change",
    Reference: "-r, --reference=FILE" => "use FILE's time instead of now",
    Stamp: "-t STAMP" => "use [[CC]YY]MMDDhhmm[.ss] instead of now",
    Time: "--time=WORD" => "access is -a, and modify is -m",
});

pub(crate) static TOUCH: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    differences: &["Files have no access time, so -a alone only makes those that are missing."],
    ..Command::new(
        "touch",
        "Set the times of files, and make those that are missing.",
        "[OPTION]... FILE...",
        run,
    )
};

fn chosen_time(ctx: &Context<'_>, args: &Args<Opt>, follow: Follow) -> Result<Option<Timestamp>> {
    let clock = Clock::new(ctx);
    let invalid = |text| Error::fatal(format!("invalid date format {}", quote_value(text)));
    let date = args.value(Opt::Date);
    let reference = args.value(Opt::Reference);
    if let Some(stamp) = args.value(Opt::Stamp) {
        if date.or(reference).is_some() {
            return Err(Error::fatal("cannot specify times from more than one source"));
        }
        return Ok(Some(parse_stamp(stamp, &clock.now).ok_or_else(|| invalid(stamp))?.timestamp()));
    }
    let base = reference.map(|name| {
        let stat = ctx.files.stat(name, follow).map(|stat| metadata::modified(&stat));
        stat.doing(|| format!("failed to get attributes of {}", quote_always(name)))
    });
    let base = base.transpose()?;
    let Some(date) = date else { return Ok(base) };
    let start = base.map_or_else(|| clock.now.clone(), |time| time.to_zoned_datetime(clock.zone()));
    Ok(Some(parse_date(date, &start).ok_or_else(|| invalid(date))?.timestamp()))
}

/// Touches many files in few calls, and gives those that must be tried one by one.
fn touch_together<'a>(
    files: &Files,
    names: &[&'a [u8]],
    time: Option<Timestamp>,
) -> Result<Vec<&'a [u8]>> {
    let paths: Result<Vec<_>> = names.iter().map(|name| files.changeable(name)).collect();
    let (Ok(paths), false) = (paths, names.contains(&&b"-"[..])) else { return Ok(names.to_vec()) };
    let now = Timestamp::now();
    let attributes = Attributes { modified: Some(time.unwrap_or(now)), ..Attributes::default() };
    let mut batch = Batch::default();
    for (index, path) in paths.iter().cloned().enumerate() {
        batch.add(
            files,
            Mutation::SetAttributes { path, follow: Follow::Yes, attributes },
            index,
        )?;
    }
    let (absent, failed): (Vec<_>, Vec<_>) =
        batch.finish(files)?.into_iter().partition(|(_, error)| error.errno() == Errno::NotFound);
    // A new file must not seem newer than one that was named after it.
    let has_touched_any = absent.len() + failed.len() < names.len();
    let modified = time.or(has_touched_any.then_some(now));
    for (index, _) in absent {
        let options = CreateOptions { exclusive: true, modified, ..CreateOptions::default() };
        let path = paths[index].clone();
        batch.add(files, Mutation::Write { path, bytes: Default::default(), options }, index)?;
    }
    let failures = failed.into_iter().chain(batch.finish(files)?);
    let mut left: Vec<_> = failures.map(|(index, _)| index).collect();
    left.sort_unstable();
    Ok(left.into_iter().map(|index| names[index]).collect())
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let follow = if args.has(Opt::NoDereference) { Follow::No } else { Follow::Yes };
    let time = chosen_time(ctx, &args, follow)?;
    let mut access = args.has(Opt::Access);
    let mut change = args.has(Opt::Modification);
    for word in args.values(Opt::Time) {
        let words = [
            ("atime", false),
            ("access", false),
            ("use", false),
            ("mtime", true),
            ("modify", true),
        ];
        *if choice("--time", word, &words)? { &mut change } else { &mut access } = true;
    }
    let changes = change || !access;
    let creates = !args.has(Opt::NoCreate);
    let mut names = args.operands();
    if !names.is_empty() && changes && creates && follow == Follow::Yes {
        names = touch_together(ctx.files, &names, time)?;
        if names.is_empty() {
            return Ok(0);
        }
    }
    for_each_operand(ctx, &names, |ctx, name| {
        let files = ctx.files;
        let name = if name == b"-" { b"/dev/stdout" } else { name };
        let set = || {
            let modified = Some(time.unwrap_or_else(Timestamp::now));
            files.set_attributes(name, follow, Attributes { modified, ..Attributes::default() })
        };
        let result = match if changes { set() } else { files.stat(name, follow).map(drop) } {
            Err(error) if error.errno() == Some(Errno::NotFound) && !creates => Ok(()),
            Err(error) if error.errno() == Some(Errno::NotFound) && follow == Follow::Yes => {
                let made = files.open(name, OpenMode::Append).and_then(|file| file.close());
                made.and_then(|()| if changes && time.is_some() { set() } else { Ok(()) })
            }
            other => other,
        };
        result.doing(|| format!("cannot touch {}", quote_always(name)))
    })
}

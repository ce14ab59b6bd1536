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

/// The times that `--time` can name.
#[derive(Clone, Copy, PartialEq)]
enum TimeKind {
    Access,
    Modification,
}

const TIME_KINDS: [(&str, TimeKind); 5] = [
    ("atime", TimeKind::Access),
    ("access", TimeKind::Access),
    ("use", TimeKind::Access),
    ("mtime", TimeKind::Modification),
    ("modify", TimeKind::Modification),
];

struct Toucher {
    /// The time to set, if not now.
    time: Option<Timestamp>,
    follow: Follow,
    /// Files have no access time, so a request for only that sets nothing.
    sets_time: bool,
    creates: bool,
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let follow = if args.has(Opt::NoDereference) { Follow::No } else { Follow::Yes };
    let toucher = Toucher {
        time: chosen_time(ctx, &args, follow)?,
        follow,
        sets_time: wants_modification_time(&args)?,
        creates: !args.has(Opt::NoCreate),
    };
    let mut names = args.operands();
    if !names.is_empty() && toucher.sets_time && toucher.creates && follow == Follow::Yes {
        names = toucher.touch_together(ctx.files, &names)?;
        if names.is_empty() {
            return Ok(0);
        }
    }
    for_each_operand(ctx, &names, |ctx, name| {
        let name = if name == b"-" { b"/dev/stdout" } else { name };
        toucher.touch(ctx.files, name).doing(|| format!("cannot touch {}", quote_always(name)))
    })
}

fn wants_modification_time(args: &Args<Opt>) -> Result<bool> {
    let mut access = args.has(Opt::Access);
    let mut modification = args.has(Opt::Modification);
    for word in args.values(Opt::Time) {
        match choice("--time", word, &TIME_KINDS)? {
            TimeKind::Access => access = true,
            TimeKind::Modification => modification = true,
        }
    }
    Ok(modification || !access)
}

fn chosen_time(ctx: &Context<'_>, args: &Args<Opt>, follow: Follow) -> Result<Option<Timestamp>> {
    let clock = Clock::new(ctx);
    let invalid = |text| Error::fatal(format!("invalid date format {}", quote_value(text)));
    if let Some(stamp) = args.value(Opt::Stamp) {
        if args.has(Opt::Date) || args.has(Opt::Reference) {
            return Err(Error::fatal("cannot specify times from more than one source"));
        }
        let time = parse_stamp(stamp, &clock.now).ok_or_else(|| invalid(stamp))?;
        return Ok(Some(time.timestamp()));
    }
    let mut reference = None;
    if let Some(name) = args.value(Opt::Reference) {
        let stat = ctx.files.stat(name, follow);
        let stat = stat.doing(|| format!("failed to get attributes of {}", quote_always(name)))?;
        reference = Some(metadata::modified(&stat));
    }
    let Some(date) = args.value(Opt::Date) else { return Ok(reference) };
    // A date such as `-1 day` counts from the reference.
    let start = match reference {
        Some(time) => time.to_zoned_datetime(clock.zone()),
        None => clock.now.clone(),
    };
    let time = parse_date(date, &start).ok_or_else(|| invalid(date))?;
    Ok(Some(time.timestamp()))
}

impl Toucher {
    /// Touches many files in few calls, and gives those that must be tried one by one.
    fn touch_together<'a>(&self, files: &Files, names: &[&'a [u8]]) -> Result<Vec<&'a [u8]>> {
        if names.contains(&&b"-"[..]) {
            return Ok(names.to_vec());
        }
        let paths: Result<Vec<_>> = names.iter().map(|name| files.changeable(name)).collect();
        let Ok(paths) = paths else { return Ok(names.to_vec()) };
        let time = self.time.unwrap_or_else(Timestamp::now);
        let attributes = Attributes { modified: Some(time), ..Attributes::default() };
        let mut batch = Batch::default();
        for (index, path) in paths.iter().cloned().enumerate() {
            let set = Mutation::SetAttributes { path, follow: Follow::Yes, attributes };
            batch.add(files, set, index)?;
        }
        let failures = batch.finish(files)?;
        // A new file must not seem newer than one that was named after it.
        let has_touched_any = failures.len() < names.len();
        let modified = if has_touched_any { Some(time) } else { self.time };
        let mut left = Vec::new();
        for (index, error) in failures {
            if error.errno() != Errno::NotFound {
                left.push(index);
                continue;
            }
            let options = CreateOptions { exclusive: true, modified, ..CreateOptions::default() };
            let path = paths[index].clone();
            batch.add(
                files,
                Mutation::Write { path, bytes: Default::default(), options },
                index,
            )?;
        }
        left.extend(batch.finish(files)?.into_iter().map(|(index, _)| index));
        left.sort_unstable();
        Ok(left.into_iter().map(|index| names[index]).collect())
    }

    fn touch(&self, files: &Files, name: &[u8]) -> Result<()> {
        let touched = if self.sets_time {
            self.set_time(files, name)
        } else {
            files.stat(name, self.follow).map(drop)
        };
        let is_missing = matches!(&touched, Err(error) if error.errno() == Some(Errno::NotFound));
        if is_missing && !self.creates {
            return Ok(());
        }
        if !is_missing || self.follow == Follow::No {
            return touched;
        }
        files.open(name, OpenMode::Append)?.close()?;
        if self.sets_time && self.time.is_some() {
            self.set_time(files, name)?;
        }
        Ok(())
    }

    fn set_time(&self, files: &Files, name: &[u8]) -> Result<()> {
        let modified = Some(self.time.unwrap_or_else(Timestamp::now));
        files.set_attributes(name, self.follow, Attributes { modified, ..Attributes::default() })
    }
}
